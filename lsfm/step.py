"""What all steps and builders share: scikit-learn's conventions for parameters."""

import inspect
from typing import Any, Self

from lsfm.errors import LsfmError


class Estimator:
    """An object whose ``__init__`` stores each argument under its own name.

    That is all that `sklearn.base.clone` needs. Inheriting from scikit-learn's own base class would
    add a second to every command's start.
    """

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        parameters = list(inspect.signature(cls.__init__).parameters.values())[1:]
        return {
            p.name: p.default for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        }

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the arguments of ``__init__`` by name."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change arguments by name, and return this object."""
        for name, value in params.items():
            if name not in self._defaults():
                raise LsfmError(f"{type(self).__name__} has no parameter {name!r}")
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        given = {name: repr(value) for name, value in self.get_params().items()}
        changed = [f"{n}={text}" for n, text in given.items() if text != repr(self._defaults()[n])]
        return f"{type(self).__name__}({', '.join(changed)})"
