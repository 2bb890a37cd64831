"""Regression of shape and size on the metadata."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from lsfm.errors import CohortError
from lsfm.geometry.measure import lengths
from lsfm.geometry.procrustes import centroid_size
from lsfm.io.files import PathLike
from lsfm.mesh import Mesh
from lsfm.model.builders import ModelBuilder
from lsfm.model.cohort import Cohort, Member
from lsfm.model.design import Design
from lsfm.model.extension import Extension
from lsfm.model.facts import fact, label, number, require_columns, warn_of
from lsfm.model.linear import BATCH
from lsfm.model.morphable import MorphableModel
from lsfm.model.norm import Norm, outwards
from lsfm.units import millimetres

logger = logging.getLogger("lsfm")

# An expected face must be an average, and never one person's own.
LEAST_PER_LEVEL = 5
MOST_LEVERAGE = 0.6
LEAST_UNASKED = 20  # meshes with an age, for a norm that nobody named columns for
GROWTH_DOUBT = 0.5  # the standard deviation, before any data, of the growth around 1


class NormBuilder(Extension):
    """Build a model with a `Norm`: the expected face for an age, a sex or any other facts.

    A numeric column enters as a smooth curve. Meshes stay out of the norm, and a warning names
    them, if they lack a value or a known unit, or if the expected face would be largely their own.

    Parameters
    ----------
    columns : str or sequence of str, optional
        Of the meshes' `metadata`. By default ``age``, with ``sex`` if nearly all have one; then
        there is no norm if fewer than 20 meshes have an age.
    builder : ModelBuilder, optional
        Builds the rest of the model; `PCABuilder` by default.

    Examples
    --------
    >>> model = NormBuilder(["age", "sex"]).build(registered)  # doctest: +SKIP
    >>> model.norm.expected(age=9, sex="female")  # doctest: +SKIP
    """

    def __init__(
        self, columns: str | Sequence[str] | None = None, *, builder: ModelBuilder | None = None
    ) -> None:
        self.columns = columns
        self.builder = builder

    def build(self, meshes: Iterable[Mesh | PathLike] | Cohort) -> MorphableModel:
        """Return the model. Raises `CohortError` if named columns allow no regression."""
        cohort = Cohort.gather(meshes)
        named = [self.columns] if isinstance(self.columns, str) else self.columns
        require_columns([member.metadata for member in cohort.members], named or ())
        model = self.inner.build(cohort)
        if not (columns := named or _usual_columns(cohort.members)):
            return model
        try:
            members, design = _usable(cohort.members, columns)
        except CohortError as error:
            if named:
                raise
            logger.warning("the model has no norm: %s", error)
            return model
        used = {member.row for member in members}
        warn_of([m.id for m in cohort.members if m.row not in used], "are not in the norm")
        cohort = replace(cohort, members=members, upright=model.mean)
        return replace(model, norm=_regress(cohort, design))


def _usual_columns(members: list[Member]) -> list[str]:
    aged = [m.metadata for m in members if np.isfinite(number(fact(m.metadata, "age")))]
    if len(aged) < LEAST_UNASKED:
        return []
    sexes = Counter(label(sex) for facts in aged if (sex := fact(facts, "sex")) is not None)
    common = [count for count in sexes.values() if count >= LEAST_PER_LEVEL]
    return ["age", "sex"] if len(common) > 1 and sum(common) >= 0.9 * len(aged) else ["age"]


def _usable(members: list[Member], columns: Sequence[str]) -> tuple[list[Member], Design]:
    """Return the members that a regression can use, and its design."""
    members = [m for m in members if np.isfinite(millimetres(m.unit))] or members
    members = [m for m in members if all(fact(m.metadata, c) is not None for c in columns)]
    for column in columns:
        words = [m for m in members if np.isnan(number(fact(m.metadata, column)))]
        if 0 < len(words) < len(members) / 2:
            raise CohortError(
                f"the {column} of {words[0].id} is {fact(words[0].metadata, column)!r}, "
                "but most others are numbers"
            )
    while len(members) >= LEAST_PER_LEVEL:
        rows = [member.metadata for member in members]
        design, keep = Design.of(rows, columns), np.ones(len(rows), bool)
        people = np.unique(list(map(_person, members)), return_inverse=True)[1]
        for column in design.levels:
            names = [label(fact(facts, column)) for facts in rows]
            sizes = Counter(name for name, _ in set(zip(names, people)))
            keep &= [sizes[name] >= LEAST_PER_LEVEL for name in names]
        if keep.all():
            terms = np.column_stack([np.ones(len(rows)), design.matrix(rows)])
            if terms.shape[1] == 1:
                raise CohortError(f"all usable meshes have the same {' and '.join(columns)}")
            pulls = np.zeros_like(terms)  # of all of one person's scans together
            np.add.at(pulls, people, np.linalg.pinv(terms).T)
            keep = np.einsum("nt,nt->n", terms, pulls[people]) <= MOST_LEVERAGE + 1e-9
        if keep.all():
            return members, design
        members = [member for member, kept in zip(members, keep) if kept]
    raise CohortError(
        f"a regression on {' and '.join(columns)} needs at least {LEAST_PER_LEVEL} people with "
        "each value, or with numbers that lie near each other"
    )


def _person(member: Member) -> str:
    subject = fact(member.metadata, "subject")
    return f"mesh {member.row}" if subject is None else f"subject {label(subject)}"


def _regress(cohort: Cohort, design: Design) -> Norm:
    mean, matrices, unit = cohort.aligned(keep_size=True)
    terms = design.matrix([member.metadata for member in cohort.members])
    centre = terms.mean(axis=0)  # zero, but for the products of two columns
    solver = np.linalg.pinv(terms - centre, rcond=1e-9)

    def batches() -> Iterator[tuple[slice, np.ndarray]]:
        offsets = (shape @ matrix - mean for shape, matrix in zip(cohort.each_shape(), matrices))
        for start in range(0, len(cohort), BATCH):
            yield slice(start, start + BATCH), np.array(list(islice(offsets, BATCH)), np.float32)

    slopes = np.zeros((len(solver), *mean.shape))
    for rows, offsets in batches():
        slopes += np.tensordot(solver[:, rows].astype(np.float32), offsets, 1)
    strength = np.maximum(lengths(slopes.reshape(len(slopes), -1)), 1e-30)
    effects = MorphableModel(
        mean=mean - np.tensordot(centre, slopes, 1),
        components=slopes / strength[:, None, None],
        variances=strength**2,
        n_samples=len(cohort),
        triangles=cohort.triangles,
        landmarks=cohort.mean_landmarks(matrices),
        unit=unit,
        keeps_size=True,
    )

    normals = outwards(effects.mean, cohort.triangles).astype(np.float32)
    pattern, squares, sizes = np.zeros(len(mean)), np.empty(len(cohort)), np.empty(len(cohort))
    for rows, offsets in batches():
        fitted = effects.offsets(terms[rows] - centre)
        residuals = np.einsum("nvd,vd->nv", offsets - fitted, normals) ** 2
        sizes[rows] = [centroid_size(mean + f) / centroid_size(effects.mean) for f in fitted]
        squares[rows] = residuals.mean(axis=1) + 1e-30
        pattern += residuals.sum(axis=0)
    growth = _growth(sizes, squares)
    freedom = len(cohort) - 1 - np.linalg.matrix_rank(solver)
    variance = pattern / np.mean(sizes ** (2 * growth)) / freedom
    spread = np.sqrt(variance) + 1e-7 * centroid_size(mean)  # no finer than float32
    return Norm(design, effects, spread, solver @ solver.T, growth)


def _growth(sizes: np.ndarray, squares: np.ndarray) -> float:
    """Return the slope of log spread on log size, drawn towards 1 where sizes barely differ."""
    x, y = np.log(sizes) - np.log(sizes).mean(), np.log(squares) / 2
    prior = np.var(y) / GROWTH_DOUBT**2 + 1e-12
    return float(np.clip((x @ y + prior) / (x @ x + prior), 0, 2))
