"""Learning an expression from pairs of photos, and giving it to another face."""

from __future__ import annotations

import os
from collections.abc import Iterable
from copy import copy
from typing import Any, Self

import numpy as np

from lsfm.errors import LsfmError
from lsfm.model.morphable import MorphableModel
from lsfm.photo.batches import each_usable
from lsfm.photo.fit import PhotoFit
from lsfm.photo.fitting import PhotoFitter, as_fitter, face_of
from lsfm.photo.listing import as_photos, matched
from lsfm.photo.warp import repaint
from lsfm.step import Estimator

STATISTICS: dict[str, Any] = {"mean": np.mean, "median": np.median}


class ExpressionTransfer(Estimator):
    """An expression as a change of coefficients, following Ferrari et al.

    Parameters
    ----------
    model : MorphableModel or PhotoFitter
        Give a fitter for other than the default fit. The model must be able to make the
        expression: one with an expression part, or one built from expressive scans.
    statistic : {"mean", "median"}
        Over the subjects.

    Attributes
    ----------
    change_ : ndarray
        After `fit`: what is added to the coefficients of shape and then of expression.
    n_subjects_ : int
    """

    def __init__(self, model: MorphableModel | PhotoFitter, *, statistic: str = "mean") -> None:
        self.model = model
        self.statistic = statistic

    def fit(self, neutral: Iterable[Any], expressive: Iterable[Any]) -> Self:
        """Fit each subject's neutral photo, and then their expressive one from that shape.

        Parameters
        ----------
        neutral, expressive : iterable of photos, or a folder
            The subjects in the same order; in folders, under the same name but for its last word.
            One whose photos cannot be used is logged and left out.
        """
        if self.statistic not in STATISTICS:
            raise LsfmError(f"the statistic must be mean or median, not {self.statistic!r}")
        before, after = list(as_photos(neutral)), list(as_photos(expressive))
        if all(isinstance(given, str | os.PathLike) for given in (neutral, expressive)):
            before, after = matched(before, after)
        if len(before) != len(after):
            raise LsfmError(
                f"there are {len(before)} neutral photos and {len(after)} expressive ones; "
                "give one of each for every subject"
            )
        fitter = as_fitter(self.model)
        for photos in (before, after):
            fitter.check_inputs(photos)

        def learn(index: int) -> np.ndarray:
            first = self.neutral_fitter()(before[index])
            second = fitter(after[index], start=first)
            return _values(second) - _values(first)

        changes = list(each_usable(learn, after).values())
        self.change_ = STATISTICS[self.statistic](changes, axis=0)
        self.n_subjects_ = len(changes)
        return self

    def apply(self, photo: Any, strength: float = 1.0) -> PhotoFit:
        """Give the expression to the face in a neutral photo.

        Parameters
        ----------
        photo : path, ndarray, Photo, or a PhotoFit of this model
        strength : float
            A factor on the expression.

        Returns
        -------
        PhotoFit
            Of the changed face. Its ``photo.pixels()`` is the whole new picture.
        """
        if not hasattr(self, "change_"):
            raise LsfmError("call fit first, with neutral and expressive photos")
        if not np.isfinite(strength):
            raise LsfmError(f"the strength must be a number, not {strength}")
        is_fitted = isinstance(photo, PhotoFit) and len(_values(photo)) == len(self.change_)
        fit = photo if is_fitted else self.neutral_fitter()(photo)
        shape, expression = np.split(
            _values(fit) + strength * self.change_, [len(fit.coefficients)]
        )
        changed = face_of(as_fitter(self.model).model, shape, expression, fit.photo)
        new = repaint(fit, changed)
        return PhotoFit(
            shape, expression, fit.camera, new, new.landmarks, fit.residual, fit.upright, changed
        )

    def transform(self, photos: Iterable[Any], strength: float = 1.0) -> list[np.ndarray]:
        """Return each neutral photo with the expression, as RGB of uint8 at its own size."""
        return [self.apply(photo, strength).photo.pixels() for photo in as_photos(photos)]

    def neutral_fitter(self) -> PhotoFitter:
        """Return the fitter for neutral photos."""
        return copy(as_fitter(self.model)).set_params(neutral=True)


def _values(fit: PhotoFit) -> np.ndarray:
    return np.r_[fit.coefficients, fit.expression]
