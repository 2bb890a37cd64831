"""The interactive view of a model, as a page of its own."""

from dataclasses import dataclass
from html import escape
from pathlib import Path

from lsfm.errors import LsfmError
from lsfm.exchange.models import load_model
from lsfm.io.files import PathLike, write_whole
from lsfm.model.morphable import MorphableModel
from lsfm.report.facts import model_facts
from lsfm.report.markup import render
from lsfm.report.scene import scene_of

BUDGET = 30e6  # bytes; browsers open a page of this size in a second or two
MARK = b'<meta name="generator" content="lsfm view '


@dataclass(frozen=True, repr=False)
class ModelView:
    """The page that `view` makes. A notebook shows it in place.

    Attributes
    ----------
    html : str
    """

    html: str

    def save(self, path: PathLike) -> None:
        """Write the page. Of files that exist, only an earlier view is replaced."""
        if Path(path).exists():
            with Path(path).open("rb") as file:
                if MARK not in file.read(1000):
                    raise LsfmError(f"{path} exists and is no view of a model; choose another name")
        write_whole(path, self.html.encode())

    def _repr_html_(self) -> str:
        return (
            '<iframe title="Morphable model" sandbox="allow-scripts allow-downloads" '
            f'style="width:100%;height:720px;border:0" srcdoc="{escape(self.html)}"></iframe>'
        )

    def __repr__(self) -> str:
        return f"ModelView({len(self.html) / 1e6:.1f} MB)"


def view(
    model: MorphableModel | PathLike,
    path: PathLike | None = None,
    *,
    n_components: int | None = None,
) -> ModelView:
    """Make a page that shows a model in 3D, with sliders, a random face and a mesh download.

    The page is one file that needs no network. It holds no scan, name or thumbnail.

    Parameters
    ----------
    model : MorphableModel or path
    path : path, optional
        Where to write the page.
    n_components : int, optional
        How many components of shape get a slider. By default 24, or as many as fit in 30 MB.
    """
    if n_components is not None and n_components < 1:
        raise LsfmError(f"a view needs at least 1 component, not {n_components}")
    if not isinstance(model, MorphableModel):
        model = load_model(model)
    scene = scene_of(model, BUDGET if n_components is None else float("inf"), n_components)
    page = ModelView(render("view", model=model, facts=model_facts(model), scene=scene))
    if path is not None:
        page.save(path)
    return page
