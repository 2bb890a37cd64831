"""A model of identity and a model of expression, kept apart."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from lsfm.errors import MOST_NAMED, CohortError
from lsfm.geometry.procrustes import procrustes, robust_procrustes
from lsfm.io.files import PathLike
from lsfm.mesh import Mesh
from lsfm.model.builders import IDENTICAL, ModelBuilder
from lsfm.model.cohort import Cohort, Member
from lsfm.model.extension import Extension, meshes_of
from lsfm.model.facts import fact, label, require_columns, warn_of
from lsfm.model.linear import LinearModel
from lsfm.model.morphable import MorphableModel
from lsfm.model.pca import principal_components
from lsfm.model.rows import Rows
from lsfm.units import millimetres

# Registration noise fills the last percents, and would take up what belongs to identity.
USUAL_SHARE = 0.95


class ExpressionBuilder(Extension):
    """Build a model of identity from neutral scans, and its `expression` from all the others.

    The expression model is a PCA of how each expressive scan differs from its subject's neutral
    one. It is not centred, so that zero is the neutral face.

    Parameters
    ----------
    subject, expression : str
        The columns of the meshes' `metadata` that hold these labels.
    neutral : str
        The label of a neutral face.
    n_expressions : int or float
        The count of expression components, or their share of the variance.
    builder : ModelBuilder, optional
        Builds the model of identity; `PCABuilder` by default.
    """

    def __init__(
        self,
        subject: str = "subject",
        expression: str = "expression",
        *,
        neutral: str = "neutral",
        n_expressions: int | float = USUAL_SHARE,
        builder: ModelBuilder | None = None,
    ) -> None:
        self.subject = subject
        self.expression = expression
        self.neutral = neutral
        self.n_expressions = n_expressions
        self.builder = builder

    def build(self, meshes: Iterable[Mesh | PathLike] | Cohort) -> MorphableModel:
        """Return the model. A warning names the meshes that have no label or no neutral partner."""
        cohort = Cohort.gather(meshes)
        require_columns([m.metadata for m in cohort.members], [self.subject, self.expression])
        neutral, pairs = self._pairs(cohort.members)
        model = self.inner.build(replace(cohort, members=neutral))
        rows, total = Rows(np.float32, cohort.scratch), 0.0
        for change in _changes(replace(cohort, members=[m for pair in pairs for m in pair]), model):
            rows.append(change)
            total += np.vdot(change, change)
        if total < IDENTICAL * len(pairs) * np.vdot(model.mean, model.mean):
            raise CohortError("each expressive mesh is identical to its subject's neutral one")
        rows.append(np.zeros_like(model.mean))  # the neutral face, around which all are taken
        basis, variances = principal_components(rows.matrix(), self.n_expressions)
        expression = LinearModel(
            mean=np.zeros_like(model.mean),
            components=basis.reshape(-1, *model.mean.shape),
            variances=variances,
            total_variance=float(total) / len(pairs),
            n_samples=len(pairs),
        )
        return replace(model, expression=expression)

    def _pairs(self, members: list[Member]) -> tuple[list[Member], list[tuple[Member, Member]]]:
        """Return the neutral members, and each other one after its subject's first neutral one."""
        faces = {m.row: fact(m.metadata, self.expression) for m in members}
        subjects = {m.row: fact(m.metadata, self.subject) for m in members}
        labelled = [m for m in members if None not in (faces[m.row], subjects[m.row])]
        neutral = [m for m in labelled if label(faces[m.row]) == label(self.neutral)]
        first = {label(subjects[m.row]): m for m in reversed(neutral)}
        pairs = [
            (first[label(subjects[m.row])], m)
            for m in labelled
            if label(subjects[m.row]) in first and label(faces[m.row]) != label(self.neutral)
        ]
        if not pairs:
            found = ", ".join(sorted({label(faces[m.row]) for m in labelled})[:MOST_NAMED])
            raise CohortError(
                f"no {self.subject} has both a {self.neutral} mesh and another; "
                f"the labels under {self.expression} are {found}"
            )
        used = {m.row for m in neutral} | {m.row for _, m in pairs}
        unused = [m.id for m in members if m.row not in used]
        warn_of(unused, "have no label or no neutral partner, and are not in the model")
        return neutral, pairs


def _changes(pairs: Cohort, model: MorphableModel) -> Iterator[np.ndarray]:
    """Yield each expressive mesh minus the neutral one before it, in the model's frame."""
    meshes = meshes_of(pairs)
    for neutral, expressive in zip(meshes, meshes):
        scale = model.true_scale(neutral) if model.keeps_size else 1.0
        rest = scale * neutral.vertices
        to_model = procrustes(rest, model.mean, scale=not model.keeps_size)
        ratio = millimetres(expressive.unit) / millimetres(neutral.unit)
        moved = scale * np.nan_to_num(ratio, nan=1) * expressive.vertices
        # A robust fit holds the skull still, and lets the jaw drop.
        to_rest = robust_procrustes(moved, rest, scale=bool(np.isnan(ratio)))
        yield to_rest.then(to_model)(moved) - to_model(rest)
