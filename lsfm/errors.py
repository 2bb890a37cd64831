"""The errors and warnings that lsfm gives on purpose. Each message names its cause."""

import logging
from collections.abc import Sequence
from typing import Any

MOST_NAMED = 20  # in one message; a longer list would bury the rest


class LsfmError(ValueError):
    """Something is wrong with the input; the command prints this without a traceback."""


class ReadError(LsfmError):
    """A file cannot be read."""


class NoFaceError(LsfmError):
    """No face was found in a scan.

    Attributes
    ----------
    preview : ndarray of uint8, shape (height, width, 3), or None
        The scan seen from six sides.
    """

    preview: Any = None


class RegistrationError(LsfmError):
    """The template could not be made to fit a scan."""


class CohortError(LsfmError):
    """The meshes cannot make a model."""


def warn_naming(names: Sequence[str], what: str) -> None:
    """If there are any names, log their count, `what` is true of them, and the first few."""
    if names:
        logging.getLogger("lsfm").warning(
            "%d %s: %s", len(names), what, ", ".join(names[:MOST_NAMED])
        )
