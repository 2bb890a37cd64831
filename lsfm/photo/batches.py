"""Work on many photos, of which some are unusable."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

from lsfm.errors import LsfmError
from lsfm.photo.images import Photo

Result = TypeVar("Result")

logger = logging.getLogger("lsfm")


def each_usable(work: Callable[[int], Result], photos: Sequence[Photo]) -> dict[int, Result]:
    """Return the result for each photo's index. A failure is logged, unless all fail."""
    if not photos:
        raise LsfmError("there are no photos")
    results, reason = {}, ""
    for index, photo in enumerate(photos):
        try:
            results[index] = work(index)
        except LsfmError as error:
            reason = f"{photo.id or f'photo {index}'} failed: {error}"
            if len(photos) > 1:
                logger.warning("%s", reason)
    if not results:
        raise LsfmError(f"no photo was usable; {reason}")
    return results
