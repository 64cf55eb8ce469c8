"""Plots, and a certificate as a web page. Using them needs the ``plot`` extra."""

from pacbayes.report._bound_curve import BoundCurveDisplay
from pacbayes.report._kl_inversion import KLInversionDisplay
from pacbayes.report._lambda import LambdaDisplay
from pacbayes.report._page import write_report
from pacbayes.report._recheck import read_certificate
from pacbayes.report._weights import WeightsDisplay

__all__ = [
    "BoundCurveDisplay",
    "KLInversionDisplay",
    "LambdaDisplay",
    "WeightsDisplay",
    "read_certificate",
    "write_report",
]
