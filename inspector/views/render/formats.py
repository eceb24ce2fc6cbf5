"""Any result, in any form. Each renderer is imported when used, since the command needs only one."""

import json

from inspector.model.model import Model
from inspector.views.render.document import document_of


def to_text(result: object, *, full: bool = False) -> str:
    """`full` includes the sections that HTML shows collapsed, such as logs."""
    from inspector.views.render.text import render_text

    return render_text(document_of(result), full)


def to_html(result: object) -> str:
    """A fragment with its own styles, which needs no JavaScript."""
    from inspector.views.render.html import render_html

    return render_html(document_of(result))


def to_markdown(result: object) -> str:
    """For a GitHub issue."""
    from inspector.views.render.markdown import render_markdown

    return render_markdown(document_of(result))


def to_json(result: object) -> str:
    """Strict JSON: NaN and infinity become strings."""
    from inspector.views.render.data import as_data
    from inspector.views.results.model import summary_data

    return json.dumps(summary_data(result) if isinstance(result, Model) else as_data(result), indent=2)
