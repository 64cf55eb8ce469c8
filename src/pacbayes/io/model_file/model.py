"""`save` and `load`."""

from __future__ import annotations

import json
import os
from typing import Any

import numpy as np

from pacbayes._core.files import atomic_write
from pacbayes.io.model_file import archive
from pacbayes.io.model_file.contents import (
    CERTIFICATE,
    FORMAT_NAME,
    FORMAT_VERSION,
    MODEL,
    blaming,
    read_contents,
    unpack_contents,
)
from pacbayes.io.model_file.errors import ModelFileError, UnstorableError
from pacbayes.io.model_file.kinds import ESTIMATORS, estimator_type
from pacbayes.io.model_file.values import Packer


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
        certificate = "pacbayes.certify(model, X_test, y_test)"
        if hasattr(model, "certificate_"):
            certificate = "model.certificate_"
        raise ModelFileError(
            f"cannot save this model: {error}. A model file holds only plain arrays, never code. "
            f"Store this model with pickle, and its certificate with {certificate}.to_json()."
        ) from None
    with atomic_write(path) as stream:
        archive.write_archive(stream, members)


def _members(model: Any) -> dict[str, bytes]:
    name = type(model).__name__
    if name not in ESTIMATORS or estimator_type(name) is not type(model):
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
    # It must load again.
    unpack_contents(json.loads(text), model.certificate_, packer.arrays.__getitem__).estimator()
    members = {MODEL: text, CERTIFICATE: f"{model.certificate_.to_json()}\n".encode()}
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
    contents = read_contents(path)
    with blaming(os.fspath(path)):
        return contents.estimator()
