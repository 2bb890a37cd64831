"""Splitting a cohort into faces to train on and faces to test on."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from lsfm.errors import CohortError
from lsfm.io.meshes import as_mesh
from lsfm.model.cohort import Member
from lsfm.model.facts import Facts, Grouping, age_band, fact, group_names, label, paper_group


def demographic(facts: Facts) -> str:
    """Return the group of Booth et al., or else the age band, together with the sex."""
    return f"{paper_group(facts) or age_band(facts)}-{label(fact(facts, 'sex'))}"


def stratified_split(
    meshes: Sequence[Any],
    test_size: float | int = 0.2,
    *,
    by: Grouping | None = None,
    seed: int = 0,
) -> tuple[list[Any], list[Any]]:
    """Split meshes so that each group has its share of the test set (Booth et al., section 7.4).

    Meshes with the same ``subject`` in their `metadata` stay on one side. The split does not
    depend on the order of meshes that have IDs.

    Parameters
    ----------
    meshes : sequence of Mesh
    test_size : float or int
        A share of all subjects; or a count from each group, as in the paper, but at most half.
    by : str, sequence of str, or callable, optional
        As for `BespokeBuilder`. By default the paper's groups, or else age bands, and sex.
    seed : int

    Returns
    -------
    train, test : list of Mesh
    """
    meshes = [item if isinstance(item, Member) else as_mesh(item) for item in meshes]
    is_count = isinstance(test_size, int | np.integer)
    if not (test_size >= 1 if is_count else 0 < test_size < 1):
        raise CohortError(f"test_size is a count or a share below 1, not {test_size}")
    names = group_names([mesh.metadata for mesh in meshes], by or demographic)
    people: dict[object, list[int]] = defaultdict(list)
    for index in sorted(range(len(meshes)), key=lambda index: meshes[index].id or ""):
        subject = fact(meshes[index].metadata, "subject")
        people[index if subject is None else label(subject)].append(index)
    strata = defaultdict(list)
    for indices in people.values():
        strata[str(names[indices[0]])].append(indices)
    rng, tested = np.random.default_rng(seed), set()
    sizes = np.array([len(strata[name]) for name in sorted(strata)], int)
    # Rounding the running total gives small groups their turn, and the whole its exact share.
    quotas = np.diff(np.floor(np.r_[0, np.cumsum(sizes)] * test_size + 0.5))
    for name, quota in zip(
        sorted(strata), np.minimum(sizes // 2, test_size) if is_count else quotas
    ):
        for chosen in rng.permutation(len(strata[name]))[: int(quota)]:
            tested.update(strata[name][chosen])
    if not 0 < len(tested) < len(meshes):
        raise CohortError(f"{len(people)} subjects are too few for a test set of {test_size}")
    train = [mesh for index, mesh in enumerate(meshes) if index not in tested]
    return train, [meshes[index] for index in sorted(tested)]


def stratified_order(meshes: Sequence[Any], seed: int = 0) -> np.ndarray:
    """Return the meshes' indices in a random order, of which any start has groups in proportion."""
    names = np.array([demographic(mesh.metadata) for mesh in meshes])
    rng, places = np.random.default_rng(seed), np.empty(len(names))
    for name in np.unique(names):
        size = np.sum(names == name)
        places[names == name] = (rng.permutation(size) + rng.random()) / size
    return np.argsort(places)
