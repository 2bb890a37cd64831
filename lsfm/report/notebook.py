"""What meshes, models, fits and pipelines look like in a notebook."""


def html_of(thing: object) -> str | None:
    """Return a picture of an object as HTML, or None to show its repr."""
    return None
