"""The HTML report and the plots."""

from featurechoice.report.page import write_report

__all__ = ["write_report"]
