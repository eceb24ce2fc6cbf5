"""A check against TFLite Micro, and the resolver that the model needs."""

from inspector.targets.findings import Check
from inspector.targets.micro.builds import date_of
from inspector.targets.micro.check import MicroCheck
from inspector.views.render.document import Code, Document, Section, describe, document_of
from inspector.views.results.check import coverage_text


@describe.register
def _(check: MicroCheck) -> Document:
    plain = document_of(Check(model=check.model, target=check.target, findings=check.findings))
    source = (
        f"The types and limits are those of TFLite Micro's reference kernels of {date_of(check.build)}, "
        "measured on one-op samples. A vendor's kernels, such as CMSIS-NN, can differ. "
        f'`run(model, "{check.build}")` runs this model, and gives the size of its arena.'
    )
    covered = [coverage_text(check.coverage)] if check.ok and check.coverage else []
    resolver = Section("The resolver that it needs", [Code(check.resolver)])
    return Document(plain.title, [*plain.blocks, *covered, source, resolver])
