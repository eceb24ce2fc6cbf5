"""Bug reports: a notebook that runs by itself, a page, and a summary for an issue tracker."""

from inspector.reports.archive import Bundle, Step, open_report
from inspector.reports.assemble import Report, report

__all__ = ["Bundle", "Report", "Step", "open_report", "report"]
