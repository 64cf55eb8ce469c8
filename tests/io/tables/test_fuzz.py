"""Any bytes give a well-formed table or a TableError, and nothing else."""

import gzip
import io
import random
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacbayes.io.tables import (
    FileOptions,
    Roles,
    TableError,
    numbers,
    read_labelled,
    read_training,
    stream_rows,
)
from tests.io.tables.samples import as_csv, clean_frame, read, save, spelt_rows

FRAME = clean_frame(14)
CLEAN = as_csv(spelt_rows(FRAME))
TOKENS = [
    *",;\t|\"'\n\r\0\\ #:.-+%$e()/?",
    *("", "NA", "inf", "1e999", "9" * 400, "1,234", "1.234", "01/02/2024", "0000-00-00", "Total"),
    *("label", "age", "true", "sep=", "```", "\ufeff", "\u2028", "٣", "²", "\x85", "\x1c", "qid:1"),
    *("9999-12-31T23:59:59-23:59", "1 Jan 0001", "1st/2/3", '""', "\n\n", "5 kg", "3:1", "1e308"),
]
OPTIONS = [
    *[{}] * 8,
    *({"delimiter": mark} for mark in " ;\\'\"]"),
    *({"ragged": "pad"}, {"ragged": "skip"}, {"no_header": True}, {"header_line": 2}),
    *({"quote": ""}, {"quote": ","}, {"decimal": "comma"}, {"date_order": "mdy"}),
    *({"encoding": name} for name in ("utf-16", "utf-7", "hex", "idna")),
    *({"missing": ("1", "yes")}, {"not_missing": ("", "?")}),
]


def mutate(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5, 20])):
        start = rng.randrange(min(len(content), rng.choice([60, len(content)])) + 1)
        end = start + rng.choice([0, 0, 1, 1, 4, 40, 10_000 * (rng.random() < 0.2)])
        token = rng.choice(TOKENS).encode() if rng.random() < 0.9 else rng.randbytes(2)
        content[start:end] = token
    return bytes(content)


def random_table(rng):
    width = rng.randint(1, 4)
    pools = [rng.sample(TOKENS, 2) + ["1", "0"] * rng.randint(0, 2) for _ in range(width)]
    rows = [[rng.choice(pool) for pool in pools] for _ in range(rng.randint(0, 25))]
    header = rng.sample(["label", "age", "", "id", "1"], width)
    return as_csv([header] * rng.randint(0, 1) + rows, delimiter=rng.choice(",;\t")).encode()


def inside_workbook(content, rng):
    output = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(output, "w") as new:
        victim = rng.choice([name for name in old.namelist() if name.startswith("xl/")])
        for name in old.namelist():
            new.writestr(name, mutate(old.read(name), rng) if name == victim else old.read(name))
    return output.getvalue()


def saved_as(method):
    stream = io.BytesIO()
    getattr(FRAME, method)(stream, index=False)
    return stream.getvalue()


def makers():
    sparse = b"+1 1:0.5 7:2\n-1 2:1e-3\n" * 5
    workbook, parquet = saved_as("to_excel"), saved_as("to_parquet")
    return {
        "csv": lambda rng: mutate(CLEAN.encode(), rng),
        "tokens": random_table,
        "utf-16": lambda rng: mutate(CLEAN.encode("utf-16"), rng),
        "gzip": lambda rng: mutate(gzip.compress(CLEAN.encode(), mtime=0), rng),
        "libsvm": lambda rng: mutate(sparse, rng),
        "jsonl": lambda rng: mutate(
            FRAME.to_json(orient="records", lines=True, date_format="iso").encode(), rng
        ),
        "xlsx": lambda rng: rng.choice([mutate, inside_workbook])(workbook, rng),
        "parquet": lambda rng: mutate(parquet, rng),
    }


def check_file(path, reference, rng):
    """Return whether the file could be read for training."""
    options = FileOptions(**rng.choice(OPTIONS))
    try:
        for batch in stream_rows(path, reference, options, (), []):
            assert batch.X.shape[1] in (0, len(reference.features))
    except TableError as error:
        assert "\n" not in str(error)  # noqa: PT017
    try:
        table = read_training(path, Roles(rng.choice(["label", "last"])), options)
    except TableError as error:
        assert "\n" not in str(error)  # noqa: PT017
        return False
    assert table.X.shape[0] == len(table.y)
    assert len(set(table.y.tolist())) > 1
    if isinstance(table.X, pd.DataFrame):
        assert {str(dtype) for dtype in table.X.dtypes} <= {
            "float64",
            "object",
            "category",
            "datetime64[us]",
        }
        assert not np.isinf(table.X.select_dtypes("number").to_numpy()).any()
    return True


@pytest.mark.parametrize(
    ("kind", "trials"),
    {
        "csv": 200,
        "tokens": 300,
        "utf-16": 40,
        "gzip": 40,
        "libsvm": 100,
        "jsonl": 40,
        "xlsx": 30,
        "parquet": 60,
    }.items(),
)
def test_damaged_files_give_a_table_or_a_clear_error(tmp_path, kind, trials):
    reference, make, rng = read(tmp_path, CLEAN).format, makers()[kind], random.Random(kind)
    n_read = sum(check_file(save(tmp_path, make(rng)), reference, rng) for _ in range(trials))
    assert n_read < trials
    assert n_read > 0 or kind not in ("csv", "tokens", "libsvm")


@given(
    floats=st.lists(st.floats(allow_infinity=False), min_size=2, max_size=12),
    delimiter=st.sampled_from(",\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_floats_come_back_exactly(tmp_path_factory, floats, delimiter, encoding):
    folder = tmp_path_factory.getbasetemp()
    rows = [["x", "label"], [0.5, "a"]] + [[repr(number), "b"] for number in floats]
    content = as_csv(rows, delimiter=delimiter).encode(encoding)
    table = read(folder, content, roles={"keep": ("x",)})
    again = read_labelled(save(folder, content), table.format, np.unique(table.y), FileOptions())
    for found in (table, again):
        np.testing.assert_array_equal(found.X["x"], [0.5, *floats])


@given(st.lists(st.text("0112345678900.,-e", max_size=9), min_size=1, max_size=4))
def test_the_fast_path_for_numbers_agrees_with_the_general_one(words):
    reading = numbers.read_plain(["\0".join(words)], numbers.DECIMAL_MARKS, np.arange(len(words)))
    for mark, values in reading.values.items() if reading else ():
        general = [numbers.read_number(word, (mark,))[0][0] for word in words]
        np.testing.assert_array_equal(values, general)
