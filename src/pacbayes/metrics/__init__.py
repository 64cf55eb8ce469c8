"""Metrics: which rows each counts, a value for each row, a direction and a theorem.

Wherever a metric's name is taken, its object serves too. `Cost` and `Loss` are your own.
"""

from pacbayes.metrics._base import Metric
from pacbayes.metrics._combined import BalancedAccuracy, Gap
from pacbayes.metrics._means import Brier, Cost, Loss
from pacbayes.metrics._ranks import ErrorQuantile, RocAuc
from pacbayes.metrics._rates import (
    F1,
    Accuracy,
    Error,
    FalseNegativeRate,
    FalsePositiveRate,
    NegativePredictiveValue,
    Precision,
    Recall,
    SelectionRate,
    Specificity,
    Within,
)

__all__ = [
    "F1",
    "Accuracy",
    "BalancedAccuracy",
    "Brier",
    "Cost",
    "Error",
    "ErrorQuantile",
    "FalseNegativeRate",
    "FalsePositiveRate",
    "Gap",
    "Loss",
    "Metric",
    "NegativePredictiveValue",
    "Precision",
    "Recall",
    "RocAuc",
    "SelectionRate",
    "Specificity",
    "Within",
]
