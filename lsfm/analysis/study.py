"""All of Booth et al.'s evaluations of some models, as plain numbers that JSON can hold."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from lsfm.analysis.batches import (
    Meshes,
    corresponding,
    each_mesh,
    nothing_usable,
    usable,
    warn_of_failures,
)
from lsfm.analysis.demographics import classify_age
from lsfm.analysis.fitting import RADIUS, cumulative_error, fitting_errors
from lsfm.analysis.intrinsic import USUAL_COUNTS, compactness, counts_within, generalisation
from lsfm.analysis.specificity import N_SAMPLES, specificity
from lsfm.analysis.splits import stratified_order
from lsfm.errors import CohortError, LsfmError
from lsfm.fit.scans import fit_scan
from lsfm.mesh import Mesh
from lsfm.model.builders import ModelBuilder, PCABuilder
from lsfm.model.cohort import Cohort
from lsfm.model.extension import meshes_of, suited
from lsfm.model.facts import Grouping, age_band, group_names, label, warn_of
from lsfm.model.mixture import MixtureModel
from lsfm.model.morphable import MorphableModel
from lsfm.template import face_frame, face_template

logger = logging.getLogger("lsfm")

THRESHOLDS = np.arange(161) / 20  # mm, for cumulative error curves
SHARES = np.arange(51) / 50  # of the variance, at which the groups' curves are pooled
N_SIZES = 4

Results = dict[str, dict[str, Any]]


def evaluate(
    models: MorphableModel | Mapping[str, MorphableModel],
    test: Meshes | None = None,
    *,
    train: Meshes | Cohort | None = None,
    scans: Meshes | None = None,
    by: Grouping | None = None,
    n_samples: int = N_SAMPLES,
    radius: float = RADIUS,
    seed: int = 0,
) -> Results:
    """Evaluate models as Booth et al. do (section 7). `plot_evaluation` draws the result.

    Parameters
    ----------
    models : MorphableModel, or mapping of str to MorphableModel
        A mixture ``m`` also gives ``m/GROUP`` for each group, tested on that group's meshes and
        fitted to every group's, and ``m/bespoke``, where each mesh has its own group's model.
    test : iterable of Mesh or path, or a folder, optional
        Registered meshes that no model was built from. Without them there is only compactness. A
        model of another topology is only fitted, and a warning names any unusable mesh.
    train : iterable of Mesh or path, or a folder, optional
        Registered meshes with ages, to train the age classifier on.
    scans : iterable of Mesh or path, or a folder, optional
        Raw scans for the fitting experiment. By default it uses `test`, if the models are faces.
    by : str, sequence of str, or callable, optional
        The groups, as for `BespokeBuilder`.
    n_samples, seed
        See `specificity`.
    radius : float
        See `fitting_errors`.

    Returns
    -------
    dict
        For each model's name, those that apply of ``compactness``, ``colour_compactness``,
        ``generalisation``, ``specificity``, ``fitting`` and ``age``; see docs/evaluation.md.
    """
    models = {"model": models} if isinstance(models, MorphableModel) else dict(models)
    meshes = [] if test is None else list(usable(test))
    if test is not None and not meshes:
        raise CohortError("there are no usable test meshes")
    results: Results = {}
    fitted, tested = dict(models), {n: _registered_to(m, n, meshes) for n, m in models.items()}
    for name, model in models.items():
        own = tested[name]
        results[name] = _intrinsic(model, own, n_samples, seed)
        if isinstance(model, MixtureModel):
            names = [label(name) for name in group_names([mesh.metadata for mesh in own], by)]
            members = {
                group: [mesh for mesh, its in zip(own, names) if its == label(group)]
                for group in model.groups
            }
            for group, member in model.groups.items():
                results[f"{name}/{group}"] = _intrinsic(member, members[group], n_samples, seed)
                fitted[f"{name}/{group}"] = member
            grouped = {mesh.id for group in members.values() for mesh in group}
            loose = [str(mesh.id) for mesh in own if mesh.id not in grouped]
            warn_of(loose, f"of the test set are in no group of {name}")
            if grouped:
                parts = [results[f"{name}/{group}"] for group in model.groups]
                results[f"{name}/bespoke"] = {"generalisation": _pooled(model, parts)}
        if train is not None and any(age_band(mesh.metadata) for mesh in own):
            train = train if isinstance(train, Cohort) else Cohort.gather(corresponding(train))
            with suppress(CohortError):  # one age band leaves nothing to tell apart
                results[name]["age"] = classify_age(model, meshes_of(train), own)

    if scans is None and meshes:
        unusable = [name for name in models if not tested[name]]
        faces = {n: m for n, m in fitted.items() if n in unusable or face_frame(m.landmarks)}
        marked = (_with_landmarks(tested[n], m) for n, m in faces.items() if tested.get(n))
        fitted, scans = faces, next(marked, meshes)
    if scans is not None and (fitted := {n: m for n, m in fitted.items() if _can_fit(m, n)}):
        for name, curves in _fitting(fitted, scans, by, radius).items():
            results[name]["fitting"] = curves
    return results


def training_size_study(
    train: Meshes | Cohort,
    test: Meshes,
    sizes: Sequence[int] | None = None,
    *,
    builder: ModelBuilder | None = None,
    seed: int = 0,
    **options: Any,
) -> Results:
    """Evaluate models of more and more of the training meshes (Booth et al., section 7.8.2).

    Parameters
    ----------
    train, test : iterable of Mesh or path, or a folder
        Registered meshes. Each training set holds the one before, and all groups in proportion.
    sizes : sequence of int, optional
        By default four, each a third of the next, up to all.
    builder : ModelBuilder, optional
        `PCABuilder` by default.
    seed : int
    **options
        For `evaluate`.

    Returns
    -------
    dict
        As from `evaluate`, with names such as ``"100 meshes"``.
    """
    cohort = train if isinstance(train, Cohort) else Cohort.gather(corresponding(train))
    usual = [n for power in range(N_SIZES) if (n := len(cohort) // 3**power) >= 3 or not power]
    sizes = sorted(set(usual if sizes is None else sizes))
    if not sizes or sizes[-1] > len(cohort):
        raise CohortError(
            f"there are {len(cohort)} training meshes, so the sizes cannot be {sizes}"
        )
    ranks = np.argsort(stratified_order(cohort.members, seed))
    shapes = replace(cohort, members=[m._replace(colour_row=-1) for m in cohort.members])
    models = {
        f"{n} meshes": suited(builder or PCABuilder(), n).build(shapes.subset(ranks < n))
        for n in sizes
    }
    return evaluate(models, test, seed=seed, **options)


def _registered_to(model: MorphableModel, name: str, meshes: list[Mesh]) -> list[Mesh]:
    """Return the meshes that a model can project, and name the others."""
    failures: dict[str, str] = {}

    def checked(mesh: Mesh) -> Mesh:
        model.cropped(mesh)
        return mesh

    found = list(each_mesh(meshes, checked, failures))
    if failures and not found:
        logger.warning("%s can only be fitted, since %s", name, nothing_usable(failures))
    else:
        warn_of_failures(failures)
    return found


def _can_fit(model: MorphableModel, name: str) -> bool:
    """Return False, with a warning, for a region too small to be placed on a face."""
    try:
        if model.region is not None and face_frame(model.landmarks) is not None:
            fit_scan(model, face_template("low"), method="simple")
    except LsfmError:
        logger.warning("%s covers too little of the face to be fitted to scans", name)
        return False
    return True


def _with_landmarks(meshes: Iterable[Mesh], model: MorphableModel) -> Iterator[Mesh]:
    for mesh in meshes:
        is_whole = len(mesh.vertices) == len(model.mean) and face_frame(mesh.landmarks) is None
        yield mesh.replace(landmarks=model.landmarks_on(mesh.vertices)) if is_whole else mesh


def _intrinsic(model: MorphableModel, test: list[Mesh], n_samples: int, seed: int) -> dict:
    result: dict[str, Any] = {"unit": model.unit, "n_train": model.n_samples, "n_test": len(test)}
    result["compactness"] = compactness(model).tolist()
    if model.colour is not None and model.colour.n_components:
        result["colour_compactness"] = compactness(model.colour).tolist()
    if test:
        curve = generalisation(model, test)
        result["generalisation"] = {
            "counts": curve.counts.tolist(),
            "mean": curve.mean.tolist(),
            "std": curve.errors.std(axis=0).tolist(),
            "shares": curve.shares.tolist(),
            "mean_at_shares": curve.mean.tolist(),
        }
        found = specificity(model, test, n_samples=n_samples, seed=seed)
        result["specificity"] = {name: x.tolist() for name, x in found._asdict().items()}
    return result


def _pooled(model: MixtureModel, groups: list[dict]) -> dict[str, list]:
    """Return the generalisation when each mesh has its own group's model, as far as that goes."""
    tested = [result for result in groups if result["n_test"]]
    curves, weights = ([result[key] for result in tested] for key in ("generalisation", "n_test"))
    largest = max(model.groups.values(), key=lambda member: member.n_components)
    counts = counts_within(largest, USUAL_COUNTS)
    by_count = [np.interp(counts, curve["counts"], curve["mean"]) for curve in curves]
    by_share = [np.interp(SHARES, curve["shares"], curve["mean"]) for curve in curves]
    return {
        "counts": counts,
        "mean": np.average(by_count, axis=0, weights=weights).tolist(),
        "shares": SHARES.tolist(),
        "mean_at_shares": np.average(by_share, axis=0, weights=weights).tolist(),
    }


def _fitting(
    models: Mapping[str, MorphableModel], scans: Meshes, by: Grouping | None, radius: float
) -> Results:
    facts = {}

    def noted(scan: Mesh) -> Mesh:
        facts[scan.id] = scan.metadata
        return scan

    errors = fitting_errors(models, usable(scans, noted), radius=radius)
    groups = dict(zip(facts, group_names(list(facts.values()), by)))

    def curve(distances: list[np.ndarray]) -> dict[str, Any]:
        return {
            "n": len(distances),
            "mean": float(np.concatenate(distances).mean()),
            "shares": cumulative_error(distances, THRESHOLDS).tolist(),
        }

    return {
        name: {
            "thresholds": THRESHOLDS.tolist(),
            **curve(list(found.values())),
            "groups": {
                group: curve([found[id] for id in found if groups[id] == group])
                for group in sorted(filter(None, {groups[id] for id in found}))
            },
        }
        for name, found in errors.items()
    }
