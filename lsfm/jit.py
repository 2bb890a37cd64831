"""How inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything in fast-math except the promise that no value is NaN or infinite.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
    "error_model": "numpy",
    "cache": True,
    "nogil": True,
}


def kernel(function: Function) -> Function:
    """Compile a function on first use and keep the machine code on disk.

    The disk cache watches only the kernel's own file, so kernels call no kernel in another file.
    """
    return cast(Function, numba.njit(**_OPTIONS)(function))


def plain(array: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """Return the array writable and contiguous, so that a kernel is compiled for one type only."""
    return np.require(array, dtype, ["C", "W"])
