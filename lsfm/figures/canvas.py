"""The figure that all others start from."""

import io
from typing import Any

from matplotlib.figure import Figure


class Canvas(Figure):
    """A matplotlib figure that belongs to no window, and shows itself in a notebook."""

    def _repr_png_(self) -> bytes:
        return png_bytes(self)


def panels(rows: int, columns: int, width: float, height: float) -> tuple[Figure, Any]:
    """Return a figure and its 2D array of axes, each of the given size in inches."""
    figure = Canvas(figsize=(width * columns, height * rows), dpi=110, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def png_bytes(figure: Figure) -> bytes:
    """Return a figure as PNG."""
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()


def literal(text: object) -> str:
    """Return a user's words so that matplotlib neither typesets nor hides them."""
    return str(text).replace("$", r"\$").replace("_", "\N{ZERO WIDTH SPACE}_", str(text)[:1] == "_")
