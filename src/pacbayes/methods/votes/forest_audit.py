"""Whether a fitted forest's trees are independent of their out-of-bag rows.

That is so for scikit-learn's own forests with uniform bags: a tree gets every row, but drops those
of weight zero before it looks at any value. Settings can be changed after fitting, and
`sample_weight` is not recorded at all, so each tree is also compared with its replayed bag.
"""

from __future__ import annotations

import copy
import re
from typing import Any, NoReturn

import numpy as np
import sklearn
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils.validation import check_is_fitted

from pacbayes._core.checks import is_integer
from pacbayes.data.rows import Matrix, has_gaps

MISSING_VALUES_ARE_SAFE = tuple(map(int, re.findall(r"\d+", sklearn.__version__)[:2])) >= (1, 9)
_TREE_OF = {
    RandomForestClassifier: DecisionTreeClassifier,
    ExtraTreesClassifier: ExtraTreeClassifier,
}
_TREES_FOR_THRESHOLDS = 8  # all but one row in 3,000 is in one of this many bags
_OTHERWISE = "certify it on rows that it never saw, with pacbayes.certify"
_SAME_ROWS = "Pass exactly the rows that fit was given, in the same order"


def bag(seed: int, n_rows: int, size: int) -> np.ndarray:
    """The rows that a tree with this seed draws. NumPy keeps this generator's stream frozen."""
    return np.random.RandomState(seed).randint(0, n_rows, size)


def _refuse(cause: str, remedy: str) -> NoReturn:
    raise ValueError(f"cannot certify this forest from its out-of-bag rows: {cause}. {remedy}.")


def check_set_up(forest: Any) -> None:
    """Raise ValueError, naming the setting at fault, unless the set-up is known not to leak."""
    _check_type(forest)
    check_is_fitted(forest)
    try:
        _check_settings(forest)
        bag_size(forest)
    except AttributeError as error:
        _refuse(
            f"it lacks what scikit-learn {sklearn.__version__} records ({error}), so it seems to "
            "have been pickled by another version, and its bags cannot be replayed",
            f"Fit it again with this version, or {_OTHERWISE}",
        )


def _check_settings(forest: Any) -> None:
    root = forest.estimators_[0].tree_
    no_repeats = root.n_node_samples[0] == root.weighted_n_node_samples[0]
    if not forest.bootstrap or (forest.max_samples is None and no_repeats):
        _refuse("with bootstrap=False every tree saw every row", "Fit it with bootstrap=True")
    if forest.class_weight is not None:
        _refuse(
            f"with class_weight={forest.class_weight!r} the bags or weights depend on labels",
            f"Fit it without class_weight, or {_OTHERWISE}",
        )
    if forest.warm_start:
        _refuse(
            "with warm_start=True trees may come from other rows, and bags are misreported",
            "Fit it in one go, with warm_start=False",
        )
    if not isinstance(forest.criterion, str):
        _refuse("a custom criterion is shown every row's label", "Use a built-in criterion")
    if forest.n_outputs_ != 1:
        _refuse(f"it predicts {forest.n_outputs_} outputs", "Fit one forest for each column of y")
    trees = forest.estimators_
    settings: list[dict[str, Any]] = [{**tree.get_params(), "random_state": None} for tree in trees]
    seeds = [tree.random_state for tree in trees]
    if is_integer(forest.random_state):
        generator = np.random.RandomState(forest.random_state)
        expected = [generator.randint(np.iinfo(np.int32).max) for _ in trees]
    else:
        expected = [seed for seed in seeds if is_integer(seed)]
    if (
        len(trees) != forest.n_estimators
        or seeds != expected
        or any(type(tree) is not _TREE_OF[type(forest)] for tree in trees)
        or not all(
            np.array_equal(value, own[name])
            for own in settings
            for name, value in settings[0].items()
            if value is not own[name]
        )
    ):
        _refuse(
            "estimators_ is not what n_estimators, random_state and the other settings give, so "
            "trees were picked, added or replaced after fitting",
            "Fit it again, and leave the choice among its trees to weighting=",
        )


def _check_type(forest: Any) -> None:
    if type(forest) in _TREE_OF:
        return
    name = type(forest).__name__
    if isinstance(forest, Pipeline):
        _refuse(
            "the earlier steps of a Pipeline were fitted on the out-of-bag rows too",
            "If they learnt nothing from these rows, pass the last step and the transformed rows; "
            f"otherwise {_OTHERWISE}",
        )
    if hasattr(forest, "best_params_"):
        _refuse(f"a {name} chose its settings on these same rows", f"Instead, {_OTHERWISE}")
    if isinstance(forest, BaggingClassifier):
        _refuse(
            "a BaggingClassifier may hand its members the out-of-bag rows, with zero weights",
            "Use SubsampleEnsemble(estimator=...), which gives each voter only its own rows",
        )
    _refuse(
        "only scikit-learn's own RandomForestClassifier and ExtraTreesClassifier are known not to "
        f"leak, and this is a {name}",
        f"Instead, {_OTHERWISE}",
    )


def check_columns(forest: Any, n_columns: int, names: Any, classes: np.ndarray) -> None:
    """Raise ValueError unless the columns and the classes are the forest's own."""
    if n_columns != forest.n_features_in_:
        _refuse(
            f"X has {n_columns} columns, and it was fitted on {forest.n_features_in_}", _SAME_ROWS
        )
    fitted_names = getattr(forest, "feature_names_in_", None)
    if names is not None and fitted_names is not None and list(names) != list(fitted_names):
        _refuse("the column names of X are not those of its training rows", _SAME_ROWS)
    if classes.tolist() != forest.classes_.tolist():
        _refuse("the classes in y are not those of its training rows", _SAME_ROWS)


def check_missing_values(rows: Matrix) -> None:
    """In scikit-learn 1.6, a missing value out of the bag can change a tree; not so in 1.9."""
    if not MISSING_VALUES_ARE_SAFE and has_gaps(rows):
        _refuse(
            f"X has missing values, and in scikit-learn {sklearn.__version__} one in an out-of-bag "
            "row may change a tree",
            f"Fit it with scikit-learn 1.9 or later, or {_OTHERWISE}",
        )


def shows_order(codes: np.ndarray) -> bool:
    """Whether neighbours agree far more or less often than in a random order (a runs test)."""
    n = len(codes)
    if n < 2:
        return False
    counts = np.bincount(codes).astype(float)
    expected = float(counts @ (counts - 1)) / (n * (n - 1))
    excess = np.count_nonzero(codes[1:] == codes[:-1]) - (n - 1) * expected
    # The count's variance is about n·(Σp² − 2Σp³ + (Σp²)²). Flag it from four deviations.
    squares, cubes = ((counts / n) ** 2).sum(), ((counts / n) ** 3).sum()
    return bool(abs(excess) > 1 + 4 * np.sqrt(max(0.0, n * (squares - 2 * cubes + squares**2))))


def bag_size(forest: Any) -> int:
    """How many rows each tree drew."""
    return len(_reported_bag(forest, forest.estimators_[0]))


def _reported_bag(forest: Any, tree: Any) -> np.ndarray:
    one = copy.copy(forest)  # the property would draw every tree's bag at once
    one.estimators_ = [tree]
    return np.asarray(one.estimators_samples_[0])


def check_tree(forest: Any, number: int, rows: Matrix, labels: np.ndarray) -> None:
    """Raise ValueError unless this tree grew from a uniform bag of these float32 rows."""
    tree, n_rows = forest.estimators_[number], len(labels)
    reported = _reported_bag(forest, tree)
    if (forest.max_samples is None and len(reported) != n_rows) or not np.array_equal(
        reported, bag(tree.random_state, n_rows, len(reported))
    ):
        _explain_bag(forest, reported, tree.random_state, n_rows)
    own, repeats = np.unique(reported, return_counts=True)
    nodes, own_rows = tree.tree_, rows[own]
    leaves, is_leaf = tree.apply(own_rows), nodes.children_left < 0
    n_nodes, n_classes = nodes.node_count, len(forest.classes_)
    other_rows = f"X and y are not its training rows (they do not match tree {number}'s leaves)"
    if not np.array_equal(
        np.bincount(leaves, None, n_nodes)[is_leaf], nodes.n_node_samples[is_leaf]
    ):
        _refuse(f"{other_rows}, or it was fitted with sample_weight", _SAME_ROWS)
    counts = np.bincount(leaves * n_classes + labels[own], repeats, n_nodes * n_classes)
    counts = counts.reshape(n_nodes, n_classes)[is_leaf]
    totals = counts.sum(axis=1)
    if not np.array_equal(totals, nodes.weighted_n_node_samples[is_leaf]):
        _refuse(
            f"it was fitted with sample_weight or class_weight, or {other_rows}",
            "Fit it without weights, and pass the same rows in the same order",
        )
    shares = counts / totals[:, None]
    if tree.monotonic_cst is None:
        matches = np.allclose(shares, nodes.value[is_leaf, 0], rtol=0, atol=1e-9)
    else:  # the leaves' values are clipped, but their impurities still show the labels
        gini = tree.criterion == "gini"
        terms = shares * (1 - shares if gini else -np.log2(np.maximum(shares, 1e-300)))
        matches = np.allclose(terms.sum(axis=1), nodes.impurity[is_leaf], rtol=0, atol=1e-9)
    if not matches:
        _refuse(other_rows, _SAME_ROWS)
    if number < _TREES_FOR_THRESHOLDS and not _thresholds_are_midpoints(tree, own_rows):
        _refuse(f"X is not its training rows (tree {number}'s thresholds show others)", _SAME_ROWS)


def _explain_bag(forest: Any, reported: np.ndarray, seed: int, n_rows: int) -> NoReturn:
    if forest.max_samples is None and len(reported) != n_rows:
        _refuse(f"X has {n_rows:,} rows, and it had {len(reported):,} training rows", _SAME_ROWS)
    # NumPy draws by rejection, so a uniform bag is reproduced with its largest row number plus 1
    # as the row count. If that works, the bag is uniform and only the count is wrong.
    if np.array_equal(reported, bag(seed, int(reported.max()) + 1, len(reported))):
        _refuse(f"X has {n_rows:,} rows, which is not the number of its training rows", _SAME_ROWS)
    _refuse(
        "its bags are not uniform draws, so it was fitted with sample_weight or class_weight",
        f"Fit it without weights, or {_OTHERWISE}",
    )


def _thresholds_are_midpoints(tree: Any, rows: Matrix) -> bool:
    """A best split lies halfway between the nearest values on its two sides."""
    nodes = tree.tree_
    if tree.splitter != "best" or has_gaps(rows) or nodes.node_count == 1:
        return True
    below, above = np.full(nodes.node_count, -np.inf), np.full(nodes.node_count, np.inf)
    left, right = nodes.children_left, nodes.children_right
    feature, threshold = nodes.feature, nodes.threshold
    numbers, at = np.arange(rows.shape[0]), np.zeros(rows.shape[0], dtype=np.intp)
    while len(numbers):
        values = np.asarray(rows[numbers, feature[at]], dtype=np.float64).ravel()
        goes_left = values <= threshold[at]
        np.maximum.at(below, at[goes_left], values[goes_left])
        np.minimum.at(above, at[~goes_left], values[~goes_left])
        at = np.where(goes_left, left[at], right[at])
        numbers, at = numbers[left[at] >= 0], at[left[at] >= 0]
    below, above, threshold = (values[left >= 0] for values in (below, above, threshold))
    allowed = 1e-6 * np.maximum(np.abs(below), np.abs(above))
    return bool((np.abs((below + above) / 2 - threshold) <= allowed).all())
