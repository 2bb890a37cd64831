"""Names for steps and inputs that change whenever their results could."""

import dataclasses
import inspect
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from lsfm.cache import digest
from lsfm.io.files import file_stamp


def fingerprint(value: Any) -> str:
    """Return a digest of a step, a mesh or a parameter, by content."""
    if isinstance(value, str | os.PathLike):  # perhaps a template or a predictor
        return digest(str(value), file_stamp(str(value)) if os.path.isfile(value) else None)  # noqa: PTH113
    if value is None or isinstance(value, np.ndarray | int | float | bytes):
        return digest(value)
    if isinstance(value, Mapping):
        return digest(*(fingerprint(item) for item in value.items()))
    if isinstance(value, list | tuple):
        return digest(*map(fingerprint, value))
    if type(value).__module__.startswith("lsfm."):
        names = (
            [f.name for f in dataclasses.fields(value)]
            if dataclasses.is_dataclass(value)
            else vars(value)
        )
        return digest(
            type(value).__name__, fingerprint({name: getattr(value, name) for name in names})
        )
    import cloudpickle

    # A function in a module is pickled by its name alone, so add that module's source.
    source = ""
    with suppress(OSError, TypeError):
        module = inspect.getmodule(getattr(value, "func", value)) or inspect.getmodule(type(value))
        source = (
            "" if module is None or module.__name__ == "__main__" else inspect.getsource(module)
        )
    try:
        return digest(cloudpickle.dumps(value), source)
    except Exception:  # what cannot be compared is never taken to be unchanged
        return digest(os.urandom(16))
