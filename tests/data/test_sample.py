import numpy as np
import pandas as pd
from scipy.stats import chisquare

from pacbayes.data.rows import stack_rows
from pacbayes.data.sample import make_sample, open_rows
from tests.support import blobs

GROUPS = np.random.default_rng(0).integers(30, size=120)


def sample(groups=None, seed=0, data_seed=0):
    X, y = blobs(120, seed=data_seed)
    return make_sample(*open_rows(X), y, groups, seed)


def test_given_its_key_the_split_ignores_the_values_and_only_grows(fixed_key):
    split = sample().split(40)
    assert sorted(split.usable) == list(range(120))
    assert sample(data_seed=1).split(60).reserved[:40].tolist() == split.reserved.tolist()
    assert sample(seed=1).split(40).reserved.tolist() != split.reserved.tolist()


def test_whole_groups_are_reserved_and_one_row_of_each_other_is_certified():
    grouped = sample(GROUPS)
    split = grouped.split(10)
    reserved = set(GROUPS[split.reserved])
    assert len(reserved) == 10
    assert sorted(split.reserved) == np.flatnonzero(np.isin(GROUPS, list(reserved))).tolist()
    assert sorted(GROUPS[split.certified]) == sorted(set(GROUPS) - reserved)
    folds = grouped.folds(split.reserved, 3)
    assert all(len(set(folds[GROUPS[split.reserved] == group])) == 1 for group in reserved)


def test_a_group_s_certified_row_is_uniform():
    groups = np.arange(120) // 4
    members = [sample(groups, seed).split(5).certified % 4 for seed in range(100)]
    assert chisquare(np.bincount(np.concatenate(members))).pvalue > 0.001


def test_parts_with_other_categories_stay_categories_when_stacked():
    parts = [pd.DataFrame({"note": pd.Categorical([word]), "n": [1]}) for word in ("a", "b")]
    stacked = stack_rows(parts)
    assert (stacked.note.dtype, stacked.note.tolist()) == ("category", ["a", "b"])
