"""How objects show themselves in a notebook."""

from importlib import import_module


class Displayed:
    """A base for what `lsfm.report.notebook` can draw."""

    def _repr_html_(self) -> str | None:
        # Drawing needs most of the package, so this one import points the other way.
        return import_module("lsfm.report.notebook").html_of(self)
