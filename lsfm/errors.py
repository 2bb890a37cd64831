"""The errors that lsfm raises on purpose. Each message names its cause."""

from typing import Any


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
