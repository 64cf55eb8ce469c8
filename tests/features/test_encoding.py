import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from pacbayes.data.columns import Kind, as_table, column_kinds
from pacbayes.features.encoding import PlainEncoder, fit_table_encoders
from tests.support import messy_frame


def encoder_for(X, scaling="standard"):
    table = as_table(X)
    return fit_table_encoders(table, column_kinds(table), (scaling,))[0]


def test_kinds_follow_the_values():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None], dtype="Int64"),
            "flag": [True, None],
            "postcode": ["00202", "17"],
            "level": pd.Categorical([1, 2]),
            "day": pd.to_datetime(["2020-01-01", None], utc=True),
        }
    )
    number, text, date = Kind
    assert column_kinds(frame).tolist() == [number, number, text, text, date]
    assert column_kinds(as_table([[1.5, "a"], [None, "b"]])).tolist() == [number, text]
    assert np.isfinite(encoder_for(frame).transform(frame)).all()


def test_gaps_and_unseen_categories():
    encoder = encoder_for(pd.DataFrame({"x": [1.0, 3.0, np.nan], "c": ["a", "b", None]}))
    new = pd.DataFrame({"x": [4.0, np.nan, 2.0], "c": ["b", "never seen", None]})
    # x, whether x is missing, and c's three values with the gap first
    expected = [[2, 0, 0, 0, 1], [0, 1, 0, 0, 0], [0, 0, 1, 0, 0]]
    np.testing.assert_allclose(encoder.transform(new), expected, atol=1e-12)


@pytest.mark.parametrize("scaling", ["standard", "soft", "range", "common"])
def test_each_row_is_encoded_on_its_own(scaling):
    frame, _ = messy_frame(30)
    encoder, before = encoder_for(frame, scaling), frame.copy()
    one_by_one = np.vstack([encoder.transform(frame.iloc[[i]]) for i in range(len(frame))])
    np.testing.assert_array_equal(encoder.transform(frame), one_by_one)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("size", [1e-300, 1.0, 1e300])
def test_any_magnitude_is_standardised(size):
    X = np.random.default_rng(0).normal(size=(50, 2)) * size
    encoded = encoder_for(X).transform(X)
    np.testing.assert_allclose([encoded.mean(0), encoded.std(0)], [[0, 0], [1, 1]], atol=1e-9)


def test_a_column_that_was_constant_is_not_lost():
    encoder = encoder_for(np.array([[0.1, 0.0], [0.1, 10.0], [0.1, 20.0]]))
    assert 0.1 < encoder.transform(np.array([[10.1, 10.0]]))[0, 0] < 10


def test_sparse_rows_stay_sparse():
    X = sp.random(40, 300, 0.02, "csr", random_state=0)
    encoder = encoder_for(X)
    encoded = encoder.transform(X)
    assert encoded.nnz == X.nnz
    np.testing.assert_allclose(encoded.toarray(), encoder.transform(X.toarray()))


def test_errors_name_the_column():
    frame = pd.DataFrame({"age": [1.0, 2.0], "height": [1.0, 2.0]})
    with pytest.raises(ValueError, match="'height' held numbers"):
        encoder_for(frame).transform(frame.assign(height=["tall", "short"]))
    with pytest.raises(ValueError, match="'height' of X holds an infinity"):
        encoder_for(frame).transform(frame.assign(height=np.inf))
    with pytest.raises(ValueError, match="'age' of X holds a gap"):
        PlainEncoder(column_kinds(frame)).transform(frame.assign(age=np.nan))
