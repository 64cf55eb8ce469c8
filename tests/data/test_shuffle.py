import numpy as np
from scipy.stats import chisquare

from pacbayes.data.shuffle import Stream, keys, shuffled_order, uniforms

MASK, GOLDEN = 2**64 - 1, 0x9E3779B97F4A7C15


def mix(value):
    value &= MASK
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 & MASK
    value = (value ^ value >> 27) * 0x94D049BB133111EB & MASK
    return value ^ value >> 31


def test_keys_follow_the_documented_formula():
    assert mix(GOLDEN) == 0xE220A8397B1DCDAF  # SplitMix64's first output from state 0
    for seed, stream in [(0, 0), (7, 2), (2**63 - 1, 5)]:
        start = mix(mix(seed + GOLDEN) + stream)
        expected = [mix(start + (row + 1) * GOLDEN) for row in range(20)]
        assert keys(seed, stream, np.arange(20)).tolist() == expected


def test_all_orders_of_four_rows_are_equally_likely():
    orders = [tuple(shuffled_order(4, seed)) for seed in range(4800)]
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert chisquare(counts).pvalue > 0.001


def test_more_rows_keep_the_order_of_the_earlier_ones():
    longer = shuffled_order(300, 5)
    assert longer[longer < 100].tolist() == shuffled_order(100, 5).tolist()


def test_streams_are_unrelated_uniforms():
    first, second = (uniforms(0, s, np.arange(20_000)) for s in (Stream.ORDER, Stream.VOTERS))
    assert 0 < first.min() < first.max() < 1
    assert chisquare(np.histogram(first, 20, (0, 1))[0]).pvalue > 0.001
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03
