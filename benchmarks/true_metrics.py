"""Distributions with subgroups, on which every metric of a model is known exactly.

The formulas here are the metrics' definitions, and share no code with the package.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

SITES = {"large": 0.7, "medium": 0.25, "small": 0.04, "tiny": 0.01}
INTERCEPTS = {"rare class": [0, -4.5], "even classes": [0, 0], "three classes": [0, -1, -4]}
_POINTS = 2000


def cost(true, predicted):
    """Ten for a prediction below the label, and one for a prediction above it."""
    return np.where(predicted < true, 10.0, np.where(predicted > true, 1.0, 0.0))


@dataclass(frozen=True)
class Source:
    """Equally likely points, each with a site and known probabilities of the labels."""

    X: np.ndarray
    sites: np.ndarray
    probabilities: np.ndarray  # (points, classes)
    scores: np.ndarray  # those of a fixed model, which is worse at the smaller sites

    def draw(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The points and labels of n independent rows."""
        points = rng.integers(_POINTS, size=n)
        limits = self.probabilities[points].cumsum(axis=1)[:, :-1]
        return points, (rng.random((n, 1)) > limits).sum(axis=1)

    def value(self, metric, predicted, label=None, site=None, answered=None, scores=None):
        """A metric of a model that gives the points these classes. NaN if it counts no row."""
        scores = self.scores if scores is None else scores
        if metric.startswith("gap("):
            inner = metric[4:-1]
            values = [self.value(inner, predicted, label, s, answered, scores) for s in SITES]
            return np.nanmax(values) - np.nanmin(values)
        kept = np.ones(_POINTS, bool) if site is None else self.sites == site
        if metric == "answered":
            return answered[kept].mean()
        classes = np.arange(self.probabilities.shape[1])
        if metric in ("balanced_accuracy", "f1_macro"):
            inner = "recall" if metric == "balanced_accuracy" else "f1"
            return np.mean([self.value(inner, predicted, k, site, answered) for k in classes])
        mass = self.probabilities * (kept if answered is None else kept & answered)[:, None]
        with np.errstate(invalid="ignore"):
            mass = mass / mass.sum()
            losses = {
                "error": predicted[:, None] != classes,
                "accuracy": predicted[:, None] == classes,
                "cost": cost(classes, predicted[:, None]),
            }
            if metric in losses:
                return (mass * losses[metric]).sum()
            return _for_a_class(metric, mass, predicted, scores, label)

    def is_false(self, guarantee, predicted, answered=None, scores=None) -> bool:
        if guarantee.metric != "answered" and not guarantee.answered_only:
            answered = None
        where = guarantee.label, guarantee.subgroup, answered, scores
        excess = self.value(guarantee.metric, predicted, *where) - guarantee.bound
        return bool((excess if guarantee.side == "at most" else -excess) > 1e-12)


def _for_a_class(metric, mass, predicted, scores, label):
    if metric == "brier" and label is None and mass.shape[1] > 2:
        squares = (scores**2).sum(axis=1, keepdims=True) - 2 * scores + 1
        return (mass * squares).sum()
    label = 1 if label is None else label
    own, flagged, score = mass[:, label], predicted == label, scores[:, label]
    others = mass.sum(axis=1) - own
    if metric == "brier":
        return own @ (1 - score) ** 2 + others @ score**2
    if metric == "roc_auc":
        _, ranks = np.unique(score, return_inverse=True)
        own, others = np.bincount(ranks, own), np.bincount(ranks, others)
        return own @ (np.cumsum(others) - others / 2) / (own.sum() * others.sum())
    tp, fn, fp, tn = (side[rows].sum() for side in (own, others) for rows in (flagged, ~flagged))
    return {
        "recall": tp / (tp + fn),
        "false_negative_rate": fn / (tp + fn),
        "precision": tp / (tp + fp),
        "specificity": tn / (tn + fp),
        "false_positive_rate": fp / (tn + fp),
        "negative_predictive_value": tn / (tn + fn),
        "selection_rate": tp + fp,
        "f1": 2 * tp / (2 * tp + fp + fn),
    }[metric]


@functools.cache
def source(name: str) -> Source:
    rng = np.random.default_rng(list(INTERCEPTS).index(name))
    intercepts = np.array(INTERCEPTS[name])
    X = rng.normal(size=(_POINTS, 3))
    places = rng.choice(len(SITES), _POINTS, p=list(SITES.values()))
    logits = 3 * X[:, : len(intercepts)] + intercepts
    noise = (0.5 + places[:, None] / 2) * rng.normal(size=logits.shape)
    scores = softmax(logits + noise, axis=1).round(3)  # with ties, as real scores have
    scores[:, 0] = np.maximum(0, 1 - scores[:, 1:].sum(axis=1))
    return Source(X, np.array(list(SITES))[places], softmax(logits, axis=1), scores)
