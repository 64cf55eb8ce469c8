"""`save` and `load`."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import io
import json
import os
import warnings
import zipfile
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np

from pacbayes._core.files import atomic_write
from pacbayes._core.version import __version__
from pacbayes.certificate import Certificate, CertificateWarning
from pacbayes.certification.estimator import CertifiedEstimator
from pacbayes.certification.model import ModelState
from pacbayes.certification.verify import signs_of_alteration
from pacbayes.io.model_file import archive
from pacbayes.io.model_file.errors import ModelFileError, NewerFileError, UnstorableError
from pacbayes.io.model_file.values import Packer, unpack

FORMAT_NAME = "pacbayes-model"
FORMAT_VERSION = 2
_MODEL, _CERTIFICATE = "model.json", "certificate.json"
# The only classes that a file can name, and their modules.
_ESTIMATORS = {
    "PBGD1": "pbgd.pbgd1",
    "PBGD2": "pbgd.pbgd2",
    "PBGD3": "pbgd.pbgd3",
    "SubsampleEnsemble": "votes.ensemble",
    "CertifiedForest": "votes.forest",
    "CertifiedClassifier": "holdout.classifier",
}
_USE_PICKLE = (
    "A model file holds only plain arrays, never code. Store this model with pickle, and its "
    "certificate as JSON with model.certificate_.to_json()."
)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model and its certificate to a file that holds no code.

    An earlier file at `path` is replaced only once the new one is complete. Kernel models and
    ensembles of SVMs contain training rows, so treat their files like the data.

    Parameters
    ----------
    model : fitted pacbayes estimator
        It is stored with the settings that it was fitted with.
    path : str or path
        By convention it ends in ``.pbm``.

    Raises
    ------
    ValueError
        If the model is not fitted, or holds your own estimator, preprocessor or kernel.
    """
    if isinstance(model, str | os.PathLike):
        raise TypeError("the model comes first: save(model, path)")
    try:
        members = _members(model)
    except UnstorableError as error:
        raise ModelFileError(f"cannot save this model: {error}. {_USE_PICKLE}") from None
    with atomic_write(path) as stream:
        archive.write_archive(stream, members)


def _members(model: Any) -> dict[str, bytes]:
    name = type(model).__name__
    if name not in _ESTIMATORS or _estimator_type(name) is not type(model):
        raise UnstorableError(f"{name} is not one of pacbayes' own estimators")
    model = model._as_fitted()
    settings = model.get_params(deep=False)
    if isinstance(settings.get("random_state"), np.random.RandomState | np.random.Generator):
        settings["random_state"] = model._fitted.seed  # all that the fit took from it
    packer = Packer()
    fitted = packer.pack(model._fitted, "fitted")
    description = {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        "estimator": name,
        "settings": {key: packer.pack(value, f"settings.{key}") for key, value in settings.items()},
        "table_format": getattr(model, "table_format_", None),
        "fitted": fitted,
    }
    text = archive.json_bytes(description)
    if len(text) > archive.MAX_JSON_BYTES:
        raise UnstorableError(f"its names and settings exceed {archive.MAX_JSON_BYTES:,} bytes")
    _build(json.loads(text), model.certificate_, packer.arrays.__getitem__)  # it must load again
    members = {_MODEL: text, _CERTIFICATE: f"{model.certificate_.to_json()}\n".encode()}
    return members | {name: archive.npy_bytes(array) for name, array in packer.arrays.items()}


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or ``pacbayes fit`` wrote. Nothing in the file is executed.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    fitted pacbayes estimator
        With its `certificate_`. Loading checks the file's form; `verify` checks what it claims.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, not a model, or from a later version.

    Warns
    -----
    CertificateWarning
        If the arrays or the bound were altered after the certificate was issued.
    """
    name = os.fspath(path)
    with open(path, "rb") as stream:
        source = stream if stream.seekable() else io.BytesIO(stream.read())
        try:
            model = _read(_open_archive(source, name))
            signs = signs_of_alteration(model)
        except ModelFileError:
            raise
        except NewerFileError as error:
            raise ModelFileError(
                f"{name} seems to come from a newer version than pacbayes {__version__}: {error}. "
                "Upgrade pacbayes."
            ) from None
        except Exception as error:  # zipfile, zlib, NumPy and pandas each raise their own kinds
            raise ModelFileError(
                f"{name} is damaged: {str(error).rstrip('.') or type(error).__name__}. Copy it "
                "again from its source, or fit the model again."
            ) from error
    if signs:
        warnings.warn(
            f"{name} was altered, so do not rely on its certificate: {'; '.join(signs)}.",
            CertificateWarning,
            stacklevel=2,
        )
    return model


def _open_archive(stream: BinaryIO, name: str) -> archive.Archive:
    start = stream.read(64)
    with contextlib.suppress(zipfile.BadZipFile):
        opened = archive.Archive(stream)
        if _MODEL in opened.unread:
            return opened
    if start.startswith(b"PK") and _MODEL.encode() in start:
        raise ValueError("it is truncated, or its table of contents is unreadable")
    found = " (it is empty)" if not start else ""
    if start.startswith(b"\x80"):
        found = " (it looks like a pickle, which could run code and is never opened)"
    raise ModelFileError(
        f"{name} is not a pacbayes model file{found}. Give a file written by `pacbayes fit` or "
        "pacbayes.save."
    )


def _read(opened: archive.Archive) -> CertifiedEstimator:
    opened.check_members()
    description = opened.json(_MODEL)
    if not isinstance(description, dict) or description.get("format") != FORMAT_NAME:
        raise ValueError(f"its {_MODEL} does not describe a pacbayes model")
    version = description.get("version")
    if type(version) is not int or version < 1:
        raise ValueError("it has no format version")
    if version > FORMAT_VERSION:
        raise NewerFileError(f"its format is {version}, and this version reads {FORMAT_VERSION}")
    certificate = Certificate.from_dict(opened.json(_CERTIFICATE, _count))
    return _build(description, certificate, opened.array)


def _count(digits: str) -> int:
    if abs(int(digits)) >= 2**63:
        raise ValueError(f"{digits:.20}… is too large for a count")
    return int(digits)


def _build(
    description: dict[str, Any], certificate: Certificate, read_array: Callable[[str], np.ndarray]
) -> CertifiedEstimator:
    name, settings = description.get("estimator"), description.get("settings")
    if not (isinstance(name, str) and isinstance(settings, dict)):
        raise ValueError(f"{_MODEL} lacks the estimator or its settings")
    if name not in _ESTIMATORS:
        raise NewerFileError(f"it holds the unknown estimator {name!r:.60}")
    kind = _estimator_type(name)
    if unknown := settings.keys() - inspect.signature(kind).parameters.keys():
        raise NewerFileError(f"{name} has the unknown setting {min(unknown)!r:.60}")
    model = kind(**{key: unpack(value, read_array) for key, value in settings.items()})
    model._check_all_settings()
    fitted = unpack(description.get("fitted"), read_array)
    if not isinstance(fitted, ModelState):
        raise ValueError(f"{_MODEL} holds no fitted model")
    _check_parts_fit(fitted)
    model._restore(fitted, certificate)
    if description.get("table_format") is not None:
        model.table_format_ = description["table_format"]
    return model


def _check_parts_fit(fitted: ModelState) -> None:
    """Each record has checked itself. Send one row through them all."""
    encoder, predictor = fitted.trained.encoder, fitted.trained.predictor
    if len({str(label) for label in fitted.classes}) < max(2, len(fitted.classes)):
        raise ValueError("it needs two or more different classes")
    with np.errstate(all="ignore"):
        row = encoder.transform(np.zeros((1, len(encoder.kinds))))
        try:
            predictor.predict(row)
        except (ValueError, IndexError) as error:
            raise ValueError(
                f"the predictor does not fit the encoder's {row.shape[1]:,} columns ({error})"
            ) from None


def _estimator_type(name: str) -> type[CertifiedEstimator]:
    """Importing an estimator also registers the kinds of record that it is made of."""
    return getattr(importlib.import_module(f"pacbayes.methods.{_ESTIMATORS[name]}"), name)
