"""Names for steps and inputs that change whenever their results could, and seldom otherwise."""

import dataclasses
import io
import os
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from lsfm.cache import digest
from lsfm.pipeline.seals import content_of, seal
from lsfm.register.base import Registration, load_template

PLAIN = np.ndarray | np.generic | int | float | bytes


def fingerprint(value: Any) -> str:
    """Return a digest of a step, a mesh or a parameter, by content."""
    if isinstance(value, str | os.PathLike):  # perhaps a template or a predictor
        is_file = os.path.isfile(value)  # noqa: PTH113
        return digest(str(value), content_of(seal(Path(value))) if is_file else None)
    if value is None or (isinstance(value, PLAIN) and getattr(value, "dtype", None) != "O"):
        return digest(value)
    if isinstance(value, Mapping):
        return digest(*(fingerprint(item) for item in value.items()))
    if isinstance(value, list | tuple):
        return digest(*map(fingerprint, value))
    if isinstance(value, set | frozenset):
        return digest(sorted(map(fingerprint, value)))
    if _is_ours(type(value)) and hasattr(value, "__dict__"):
        names = (
            [f.name for f in dataclasses.fields(value)]
            if dataclasses.is_dataclass(value)
            else vars(value)
        )
        return digest(
            type(value).__name__, fingerprint({name: getattr(value, name) for name in names})
        )
    try:
        (pickler := _Describer(file := io.BytesIO())).dump(value)
    except Exception:  # what cannot be compared is never taken to be unchanged
        return digest(os.urandom(16))
    return digest(file.getvalue(), sorted(pickler.modules.items()))


class _Describer(cloudpickle.Pickler):
    """Pickles a user's object, not to be loaded but to be compared.

    What differs between two sessions of one notebook is left out. What a pickle names without
    holding it is added: the source of the user's modules, and the versions of libraries.
    """

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: dict[str, str] = {}

    def persistent_id(self, value: Any) -> bytes | None:
        if isinstance(value, set | frozenset) and all(isinstance(item, str) for item in value):
            return digest(sorted(value)).encode()
        # A pickle tells whether equal strings are one object, which is chance.
        return digest(value).encode() if type(value) is str else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return tuple, ((value.co_code, value.co_consts, value.co_names, value.co_varnames),)
        if _is_ours(type(value)) and hasattr(value, "__dict__"):
            return str, (fingerprint(value),)
        if isinstance(value, Registration):
            self.modules[fingerprint(load_template(value.template))] = "template"
        if isinstance(value, ModuleType | FunctionType | type):
            self._add_module(module := _module_of(value))
            if isinstance(value, type) and (
                value.__module__ == "__main__" or "<locals>" in value.__qualname__
            ):
                left_out = (
                    "_abc_impl",
                    "__dict__",
                    "__weakref__",
                    "__firstlineno__",
                    "__slotnames__",
                )
                body = {name: item for name, item in vars(value).items() if name not in left_out}
                return tuple, ((value.__qualname__, value.__bases__),), body
            if isinstance(value, FunctionType) and module and _is_users(module):
                self.modules[f"{module.__name__}.{value.__qualname__}"] = _constants(value)
        return super().reducer_override(value)

    def _add_module(self, module: ModuleType | None) -> None:
        if module is None or module.__name__ in self.modules or module.__name__ == "__main__":
            return
        package = sys.modules.get(module.__name__.partition(".")[0])
        self.modules[module.__name__] = str(getattr(package, "__dict__", {}).get("__version__"))
        if file := vars(module).get("__file__"):
            self.modules[module.__name__] += str(content_of(seal(Path(file))))
        if _is_users(module):
            for item in list(vars(module).values()):
                if (used := _module_of(item)) and _is_users(used):
                    self._add_module(used)


def _module_of(value: Any) -> ModuleType | None:
    if isinstance(value, ModuleType):
        return value
    owner = value if isinstance(value, FunctionType | type) else type(value)
    return sys.modules.get(owner.__module__)


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("lsfm.")


def _is_users(module: ModuleType) -> bool:
    file = vars(module).get("__file__")
    return bool(
        file
        and module.__name__.partition(".")[0] != "lsfm"
        and not file.startswith(sysconfig.get_path("stdlib"))
        and not {"site-packages", "dist-packages"} & set(Path(file).parts)
    )


def _constants(function: FunctionType) -> str:
    """Return a digest of the plain globals that a function reads; they may be set at run time."""
    values = (function.__globals__.get(name) for name in _names(function.__code__))
    return digest(*(value for value in values if isinstance(value, PLAIN | str)))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
