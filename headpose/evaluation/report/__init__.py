"""An evaluation as one HTML page that needs no other file."""

from headpose.evaluation.report.page import write_report

__all__ = ["write_report"]
