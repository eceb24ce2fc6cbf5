from playwright.sync_api import expect


def test_the_lesson_follows_its_controls(lab):
    output = lab.run("import inspector; inspector.version_lesson()")
    expect(output).to_contain_text("CONV_2D needs version 1")
    output.get_by_label("grouped").check()
    expect(output).to_contain_text("Version 6 loads on tf-2.9 or later")
    output.get_by_label("op", exact=True).select_option("EXP")
    expect(output).to_contain_text("EXP needs version 1")
    output.get_by_label("type of the input").select_option("int8")
    expect(output).to_contain_text("EXP needs version 2 because the input is int8")
