"""Finding failed registrations as outliers of the cohort."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, fdtri, ndtri

from lsfm.errors import CohortError
from lsfm.geometry.measure import lengths, vertex_normals
from lsfm.geometry.relief import Relief
from lsfm.geometry.topology import unique_edges
from lsfm.io.metadata import MetadataTable
from lsfm.mesh import Mesh
from lsfm.model.cohort import Cohort
from lsfm.model.facts import group_names, label, warn_of
from lsfm.model.passes import edge_strains
from lsfm.step import Estimator

logger = logging.getLogger("lsfm")

LEAST_COHORT = 20
FOLDS = 10
MOST_COMPONENTS = 50
MOST_VERTICES = 1000  # the test looks at so many, evenly through the list
MOST_TRAINING = 600  # scans behind each fold's model
ALIKE = 0.6  # the cosine between two deviations from the mean that makes them the same kind
MOST_MISMATCH = 0.3  # infants stay below this, and faces slid by 8 mm lie above it
MOST_TORN = 0.004  # share of edges crushed to a quarter or stretched fourfold
LEAST_SPREAD = 0.15  # of the log of local distortion: a narrower spread is chance


class ChiSquarePruner(Estimator):
    """Drop scans whose registration failed, by the test of Booth et al. (section 6.3).

    The squared Mahalanobis length of a scan's coefficients under an initial PCA is compared with
    the chi-square quantile at `p`. Three things make that work in practice. Each scan is judged by
    a truncated model that it did not shape, with Hotelling's correction for small cohorts. What
    the model cannot express is tested too, as is local distortion. And smooth outliers that
    resemble each other, such as a few children among adults, are a minority and are kept. So is a
    smooth outlier whose metadata names an ``expression`` that few others have.

    Parameters
    ----------
    p : float
        The share of good scans to keep. With 1, only `drop` drops any.
    keep, drop : collection of str
        IDs that are kept or dropped whatever the test says.

    Notes
    -----
    With fewer than 20 scans nothing is dropped, and a warning says so.
    """

    def __init__(
        self, p: float = 0.99, *, keep: Collection[str] = (), drop: Collection[str] = ()
    ) -> None:
        self.p = p
        self.keep = keep
        self.drop = drop

    def prune(self, meshes: Iterable[Mesh] | Cohort) -> dict[str, str]:
        """Return the reason for each ID that should not enter the model."""
        if not 0 < self.p <= 1:
            raise CohortError(f"p must lie between 0 and 1, not {self.p}")
        cohort = Cohort.gather(meshes)
        ids = [member.id for member in cohort.members]
        keep, drop = (_named(names, ids) for names in (self.keep, self.drop))
        if keep & drop:
            raise CohortError(f"{min(keep & drop)} is to be both kept and dropped")
        reasons: dict[str, str] = {}
        if self.p < 1 and len(cohort) < LEAST_COHORT:
            logger.warning(
                "nothing was pruned: the test needs %d scans, and there are %d",
                LEAST_COHORT,
                len(cohort),
            )
        elif self.p < 1:
            reasons = {ids[index]: reason for index, reason in _outliers(cohort, self.p).items()}
        reasons |= {name: "dropped on request" for name in ids if name in drop}
        return {name: reason for name, reason in reasons.items() if name not in keep}


def _named(names: Collection[str], ids: list[str]) -> set[str]:
    """Return the IDs that a user means, who may give a file's name or another letter case."""
    table = MetadataTable({id: {} for id in ids})
    found = {
        name: table.key_of(str(name)) for name in ([names] if isinstance(names, str) else names)
    }
    warn_of([name for name, id in found.items() if id is None], "to keep or drop were not found")
    return set(filter(None, found.values()))


class _Summaries(NamedTuple):
    data: np.ndarray  # some vertices of each aligned shape
    strains: np.ndarray  # the logs of two averages of how much its edges differ from the mean's
    intact: np.ndarray  # whether it has its features in their places, and no crushed patch


def _outliers(cohort: Cohort, p: float) -> dict[int, str]:
    data, strains, intact = _summaries(cohort)
    distortion, limit = _z_scores(strains), ndtri(1 - (1 - p) / 50)
    distorted = distortion > limit
    inlier = ~distorted
    for _ in range(2):  # the second round's models are free of what the first found
        inside, outside = _excesses(data, inlier, p)
        excess = np.maximum(inside, outside)
        inlier = ~distorted & (excess < 1.5)
    deviation = data - data[inlier].mean(axis=0)
    size = lengths(deviation) + 1e-30
    # An infant's edges differ much from the mean's, but no more than its whole shape does.
    smooth = intact & (~distorted | (_z_scores(strains - np.log(size)[:, None]) < limit / 2))
    reasons, is_rare = {}, _has_rare_expression(cohort)
    for index in np.flatnonzero((excess > 1) | distorted):
        alike = smooth & (deviation @ deviation[index] > ALIKE * size * size[index])
        if smooth[index] and (is_rare[index] or np.sum(alike & (size > 0.5 * size[index])) >= 2):
            continue
        test = (
            "Mahalanobis distance" if inside[index] > outside[index] else "distance from the model"
        )
        reasons[int(index)] = (
            f"its squared {test} is {excess[index]:.1f} times the limit"
            if excess[index] > 1
            else f"it is locally distorted, by {distortion[index]:.1f} standard deviations"
        )
    return reasons


def _has_rare_expression(cohort: Cohort) -> list[bool]:
    """Return who is labelled with an expression that the cohort has too few of to judge it."""
    names = group_names([member.metadata for member in cohort.members], "expression")
    counts = Counter(names)
    enough = min(LEAST_COHORT, max(counts.values()))
    return [bool(name) and label(name) != "neutral" and counts[name] < enough for name in names]


def _summaries(cohort: Cohort) -> _Summaries:
    mean, matrices, _ = cohort.aligned()
    some, triangles = slice(None, None, max(1, len(mean) // MOST_VERTICES)), cohort.triangles
    ends = unique_edges(triangles)[0] if len(triangles) else np.zeros((1, 2), int)
    edges = mean[ends[:, 0]] - mean[ends[:, 1]]
    length = lengths(edges)
    usual = np.maximum(length, np.median(length)) + 1e-30
    chosen = np.arange(len(mean))[some]
    around = triangles[np.isin(triangles, chosen).any(axis=1)]  # all that their normals depend on
    near = np.union1d(around, chosen)
    around, chosen = np.searchsorted(near, around).astype(np.int32), np.searchsorted(near, chosen)
    relief = Relief(mean[some], vertex_normals(mean[near], around)[chosen])
    data, strains, intact = [], [], []
    for shape, matrix in zip(cohort.each_shape(), matrices):
        shape = shape @ matrix
        data.append((shape[some] - mean[some]).astype(np.float32).ravel())
        *strain, torn = edge_strains(shape, ends, edges, length, usual)
        strains.append(strain)
        normals = vertex_normals(shape.take(near, axis=0), around)[chosen]
        intact.append(torn < MOST_TORN and relief.mismatch(shape[some], normals) < MOST_MISMATCH)
    return _Summaries(np.array(data), np.log(np.array(strains) + 1e-12) / 2, np.array(intact))


def _z_scores(logs: np.ndarray) -> np.ndarray:
    """Return each row's largest robust z-score among the columns."""
    middle = np.median(logs, axis=0)
    spread = np.maximum(1.4826 * np.median(np.abs(logs - middle), axis=0), LEAST_SPREAD)
    return ((logs - middle) / spread).max(axis=1)


def _excesses(data: np.ndarray, inlier: np.ndarray, p: float) -> tuple[np.ndarray, np.ndarray]:
    """Return each scan's squared distances within and from a model of others, over their limits."""
    order = np.argsort(lengths(data))  # so that neither the scans' names nor their order matter
    fold, level = np.argsort(order) % FOLDS, 1 - (1 - p) / 2
    inside, outside = np.empty(len(data)), np.empty(len(data))
    for held_out in (fold == f for f in range(FOLDS)):
        train = data[order[(inlier & ~held_out)[order]]]
        train = train[:: -(-len(train) // MOST_TRAINING)].astype(float)
        n, centre = len(train), train.mean(axis=0)
        train -= centre
        values, vectors = np.linalg.eigh(train @ train.T)
        k = max(1, min(n // 4, MOST_COMPONENTS, int(np.sum(values > 1e-8 * values[-1]))))
        values = values[-k:] + 1e-30
        test = data[held_out] - centre
        scores = test @ (train.T @ vectors[:, -k:]) / np.sqrt(values)
        limit = k * (n * n - 1) / (n * (n - k)) * fdtri(k, n - k, level)  # chi-square as n grows
        inside[held_out] = (scores**2 * (n - 1) / values).sum(axis=1) / limit
        outside[held_out] = np.maximum(lengths(test) ** 2 - lengths(scores) ** 2, 0)
    # The residuals follow a scaled chi-square, whose cube root is close to normal.
    low, middle, high = np.percentile(np.cbrt(outside), [16, 50, 84])
    freedom = np.clip(2 / 9 * (2 * middle / (high - low + 1e-30)) ** 2, 1, 50)
    limit = middle**3 * chdtri(freedom, 1 - level) / chdtri(freedom, 0.5)
    return inside, outside / (limit + 1e-8 * np.var(data, axis=0).sum() + 1e-30)
