"""A comparison as one HTML page."""

from synoro.report.page import write_report

__all__ = ["write_report"]
