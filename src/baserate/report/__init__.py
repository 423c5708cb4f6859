"""Results as HTML, terminal text and JSON. Nothing here computes a statistic."""

from baserate.report.document import Report

__all__ = ["Report"]
