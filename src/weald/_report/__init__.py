"""The HTML report of a study."""

from weald._report.page import write_report

__all__ = ["write_report"]
