"""Bug reports: a notebook that runs by itself, a page, and a summary for an issue tracker."""

from inspector.views.report.assemble import Report, report
from inspector.views.report.bundle import Bundle, Step, open_report

__all__ = ["Bundle", "Report", "Step", "open_report", "report"]
