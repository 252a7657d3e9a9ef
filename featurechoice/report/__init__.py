"""The HTML report and the plots."""

from featurechoice.report.page import render

__all__ = ["render"]
