"""Labels and groups. A class is the same however it is spelt, and is written back as it came."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from pacbayes.io.tables.cells import Cells, spell_number
from pacbayes.io.tables.errors import MAX_CLASSES, TableError, count, quote, quote_some
from pacbayes.io.tables.inference import find_twins, na_notice
from pacbayes.io.tables.missing import Missing, na_is_a_code
from pacbayes.io.tables.values import TRUTH_VALUES

_WHOLE = re.compile(r"([+-]?\d{1,18})(?:\.0*|,00?)?", re.ASCII)
_FRACTION = re.compile(r"[+-]?\d{0,18}[.,]?\d{1,40}(?:[eE][+-]?\d{1,2})?", re.ASCII)


def _meaning(word: str) -> int | float | str:
    """Return what all spellings of a label share: its number, or its letters without case."""
    signed = word.replace("\u2212", "-")
    if whole := _WHOLE.fullmatch(signed):
        return int(whole[1])
    if _FRACTION.fullmatch(signed):
        number = float(signed.replace(",", "."))
        return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return word.casefold()


def spellings_are_faithful(spellings: dict[str, str], classes: list[str]) -> bool:
    """Whether each stored spelling means its own class, and no other class is written that way."""
    written = [spellings.get(label, label) for label in classes]
    return len(set(written)) == len(classes) and all(
        _meaning(label) == _meaning(word) and (word == label or word not in classes)
        for label, word in zip(classes, written, strict=True)
    )


@dataclass
class Labels:
    """The labels of a training file."""

    values: np.ndarray  # whole numbers, truth values or text
    spellings: dict[str, str]  # from str(class) to what was written, where they differ
    account: str


def drop_unlabelled(cells: Cells, keep_na: bool, missing: Missing, notices: list[str]) -> int:
    """Stop using the rows that have no label, say so, and return how many there were."""
    rows, (codes, words) = cells.rows, cells.as_text
    is_missing = missing.among_text(words, keep_na=keep_na)
    unlabelled = is_missing[codes]
    if unlabelled.all():
        raise TableError(
            f"{rows.place()} and later: no row has a label in column {quote(cells.name)}. "
            "Check that this is the file, and the column, with the labels."
        )
    if n_unlabelled := int(unlabelled.sum()):
        marks = [quote(word) for word in compress(words, is_missing) if word]
        hint = f" If {marks[0]} is a class, pass --not-missing={marks[0]}." if marks else ""
        notices.append(
            f"Left out {count(n_unlabelled, 'row')} with no label, starting at "
            f"{rows.place(unlabelled)}.{hint}"
        )
        rows.keep(~unlabelled)
    return n_unlabelled


def read_labels(cells: Cells, exact: bool, notices: list[str]) -> Labels:
    """Return the labels of rows that all have one. Each class keeps its commonest spelling."""
    rows, (codes, words) = cells.rows, cells.as_text
    meanings: list[Any] = words if exact else [_meaning(word) for word in words]
    _check_classes(f"{rows.grid.name}, column {quote(cells.name)}", set(meanings), len(rows))
    counts = np.bincount(codes).tolist()
    spelt: dict[Any, list[str]] = defaultdict(list)  # commonest first
    totals = Counter[Any]()
    for code in sorted(range(len(words)), key=lambda code: (-counts[code], words[code])):
        spelt[meanings[code]].append(words[code])
        totals[meanings[code]] += counts[code]

    if not exact:
        notices += _spelling_notices(list(spelt.values()))
    if na_is_a_code(words):
        notices.append(na_notice(cells.name))
    rarest, n_rarest = totals.most_common()[-1]
    if n_rarest == 1 and len(rows) >= 20 * len(totals):
        place = rows.place(codes == meanings.index(rarest))
        notices.append(
            f"{place}: no other row has the label {quote(spelt[rarest][0])}. It counts as a class "
            "of its own; if it is a slip, mend it."
        )

    classes, dtype = _classes(spelt, exact)
    written = {str(classes[meaning]): spellings[0] for meaning, spellings in spelt.items()}
    shown = [f"{quote(spelt[key][0], 20)} ({total:,})" for key, total in totals.most_common(5)]
    return Labels(
        np.array([classes[meaning] for meaning in meanings], dtype=dtype)[codes],
        {label: word for label, word in written.items() if label != word},
        f"the label, {len(spelt)} classes: {', '.join(shown)}{', ...' * (len(spelt) > 5)}",
    )


def _classes(spelt: dict[Any, list[str]], exact: bool) -> tuple[dict[Any, Any], type]:
    """Return the class that the model gets for each meaning, and their type."""
    if all(isinstance(meaning, int) for meaning in spelt):
        return {meaning: meaning for meaning in spelt}, np.int64
    if not exact and spelt.keys() <= TRUTH_VALUES.keys():
        return dict(TRUTH_VALUES), np.bool_
    classes = {
        meaning: spellings[0] if isinstance(meaning, str) else spell_number(float(meaning))
        for meaning, spellings in spelt.items()
    }
    # Classes are sorted, and "YES" sorts before "no": careless typing must not change the model.
    is_careless = any(len(spellings) > 1 for spellings in spelt.values())
    if is_careless and sorted(classes.values()) != sorted(classes.values(), key=str.casefold):
        classes = {meaning: text.casefold() for meaning, text in classes.items()}
    return classes, object


def _spelling_notices(spelt: list[list[str]]) -> Iterator[str]:
    if merged := [spellings for spellings in spelt if len(spellings) > 1]:
        pairs = "; ".join(f"{quote_some(m[1:], 4)} as {quote(m[0])}" for m in merged[:5])
        more = f", and likewise for {len(merged) - 5} more" if len(merged) > 5 else ""
        yield (
            f"Merged labels that differ only by case or spelling: read {pairs}{more}. "
            "--exact-labels keeps them apart."
        )
    if twins := find_twins([spellings[0] for spellings in spelt]):
        yield (
            f"The labels {quote(twins[0])} and {quote(twins[1])} were kept as different classes. "
            "If they are the same, spell them alike."
        )


def _check_classes(where: str, meanings: set[Any], n_rows: int) -> None:
    if len(meanings) == 1:
        raise TableError(
            f"{where}: it has only one class, and a classifier needs two or more. "
            "Check --target, or add rows of another class."
        )
    has_fractions = any(isinstance(meaning, float) for meaning in meanings)
    most = min(20, max(2, n_rows // 5)) if has_fractions else max(30, n_rows // 2)
    if len(meanings) > min(MAX_CLASSES, most):
        raise TableError(
            f"{where}: it has {len(meanings):,} different values in {n_rows:,} rows, so it looks "
            f"continuous or like an id, not like classes (of which the limit is {MAX_CLASSES:,}). "
            "Check --target, or group its values into classes."
        )


def match_labels(cells: Cells, classes: np.ndarray, exact: bool, notices: list[str]) -> np.ndarray:
    """Return each row's label as the model's class. Labels that it never saw stay as they are."""
    codes, words = cells.as_text
    by_text = {str(label): label for label in classes.tolist()}
    by_meaning = {} if exact else {_meaning(text): label for text, label in by_text.items()}
    found = [by_text.get(word, by_meaning.get(_meaning(word))) for word in words]
    unknown = np.array([label is None for label in found])
    if not unknown.any():
        return np.array(found, dtype=classes.dtype)[codes]
    notices.append(
        f"The model never saw the label in {count(int(unknown[codes].sum()), 'row')}, starting "
        f"at {cells.rows.place(unknown[codes])}: {quote_some(list(compress(words, unknown)), 5)}. "
        f"Its classes are {quote_some(list(by_text))}."
    )
    labels = [word if new is None else str(new) for word, new in zip(words, found, strict=True)]
    return np.array(labels, dtype=object)[codes]


def read_groups(cells: Cells, missing: Missing) -> np.ndarray:
    """Return each row's group as text, in which 7 and 7.0 are the same."""
    codes, words = cells.as_text
    has_none = missing.among_text(words, keep_na=na_is_a_code(words))[codes]
    if has_none.any():
        remedy = "Fill it in, with a value of its own if it belongs with no other row"
        raise TableError(cells.about(has_none, f"this row has no group. {remedy}"))
    # Zeros in front go too: a spreadsheet drops them, and merging groups is the safe mistake.
    groups = [str(int(whole[1])) if (whole := _WHOLE.fullmatch(word)) else word for word in words]
    return np.array(groups, dtype=object)[codes]
