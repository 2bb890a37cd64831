"""Descriptors, verification and recognition for many photos, from files to files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lsfm.errors import LsfmError, warn_naming
from lsfm.figures.canvas import panels, png_bytes
from lsfm.io.files import PathLike
from lsfm.io.tables import csv_bytes
from lsfm.jobs.photos import run_on_photos
from lsfm.jobs.results import outcome_table
from lsfm.photo.images import Photo
from lsfm.photo.labels import label_of
from lsfm.photo.pairs import Pair
from lsfm.photo.recognition import ActionUnitDetector, EmotionRecogniser, Scores
from lsfm.photo.verification import FaceVerifier, VerificationScores
from lsfm.pipeline.outcome import Outcome
from lsfm.pipeline.run_folder import RunFolder

TABLE = "photos.csv"


@dataclass(frozen=True)
class _Described:
    """Descriptors that workers have computed, to stand in for the descriptor itself."""

    vectors: dict[int, np.ndarray]  # by the identity of the photo
    outcomes: list[Outcome]

    @classmethod
    def of(cls, descriptor: Any, photos: Sequence[Photo], options: dict[str, Any]) -> _Described:
        described = cls({}, [])
        for vector in run_on_photos([descriptor], photos, described.outcomes, **options):
            described.vectors[id(photos[len(described.outcomes) - 1])] = vector
        if not described.vectors:
            raise LsfmError("no photo was usable")
        return described

    def has(self, photo: Photo) -> bool:
        return id(photo) in self.vectors

    def __call__(self, photo: Photo) -> np.ndarray:
        return self.vectors[id(photo)]


def describe_photos(descriptor: Any, photos: Sequence[Photo], out: PathLike, **options: Any) -> int:
    """Write ``descriptors.npz``, with ``ids`` and a row of ``descriptors`` for each."""
    descriptor.check_inputs(photos)
    folder = RunFolder(out)
    with folder.opened():
        _check_free(folder, "descriptors.npz")
        described = _Described.of(descriptor, photos, options)
        ids = [outcome.id for outcome in described.outcomes if outcome.status == "ok"]
        with folder.writing(folder.path / "descriptors.npz") as partial, partial.open("wb") as file:
            np.savez(file, ids=ids, descriptors=list(described.vectors.values()))
        folder.write(folder.path / TABLE, outcome_table(described.outcomes))
    return len(ids)


def verify_pairs(
    descriptor: Any,
    pairs: Sequence[Pair],
    out: PathLike,
    questions: Sequence[tuple[Photo, Photo]] = (),
    **options: Any,
) -> VerificationScores:
    """Score verification on labelled pairs; then train on them all, and answer `questions`."""
    couples = [*((pair.first, pair.second) for pair in pairs), *questions]
    photos = list({id(photo): photo for couple in couples for photo in couple}.values())
    descriptor.check_inputs(photos)
    folder = RunFolder(out)
    with folder.opened():
        _check_free(folder, "verification.csv", "roc.csv", "roc.png", "matches.csv")
        described = _Described.of(descriptor, photos, options)
        folder.write(folder.path / TABLE, outcome_table(described.outcomes))
        pairs = [pair for pair in pairs if all(map(described.has, pair[:2]))]
        scores = (verifier := FaceVerifier(described)).cross_validate(pairs)
        folds = [{"fold": n, "accuracy": value} for n, value in enumerate(scores.accuracies, 1)]
        whole = {name: getattr(scores, name) for name in ("accuracy", "standard_error", "auc")}
        rows = [*folds, {"fold": "all", **whole, "pairs": scores.n_pairs}]
        rates = zip(scores.false_positive_rate, scores.true_positive_rate)
        curve = ({"false_positive_rate": x, "true_positive_rate": y} for x, y in rates)
        folder.write(folder.path / "verification.csv", csv_bytes(rows))
        folder.write(folder.path / "roc.csv", csv_bytes(curve))
        folder.write(folder.path / "roc.png", png_bytes(_roc_figure(scores)))
        folder.remove(folder.path / "matches.csv")
        if asked := [pair for pair in questions if all(map(described.has, pair))]:
            margins = verifier.fit(pairs).decision_function(asked).tolist()
            answers = (
                {"first": a.id, "second": b.id, "same": int(margin > 0), "margin": margin}
                for (a, b), margin in zip(asked, margins)
            )
            folder.write(folder.path / "matches.csv", csv_bytes(answers))
    return scores


def recognise_labels(
    descriptor: Any,
    photos: Sequence[Photo],
    out: PathLike,
    column: str | None = "emotion",
    new: Sequence[Photo] = (),
    n_folds: int = 5,
    **options: Any,
) -> Scores:
    """Score recognition of a column of the metadata, or with None of action units.

    Then train on all labelled photos, and label the `new` ones.
    """
    for needed in filter(None, ("subject", column)):
        lacking = [str(photo.id) for photo in photos if label_of(photo, needed) is None]
        if len(lacking) == len(photos):
            raise LsfmError(f"no photo has a value in a column {needed!r} of the metadata")
        warn_naming(lacking, f"photos have no {needed}")
        photos = [photo for photo in photos if label_of(photo, needed) is not None]
    kind = EmotionRecogniser if column else ActionUnitDetector

    def labels(chosen: Sequence[Photo]) -> list[Any] | None:
        return [label_of(photo, column) for photo in chosen] if column else None

    kind(descriptor).targets(list(photos), labels(photos))  # so that bad labels stop it now
    descriptor.check_inputs([*photos, *new])
    folder = RunFolder(out)
    with folder.opened():
        _check_free(folder, "scores.csv", "predictions.csv")
        described = _Described.of(descriptor, [*photos, *new], options)
        folder.write(folder.path / TABLE, outcome_table(described.outcomes))
        photos, new = (list(filter(described.has, group)) for group in (photos, new))
        recogniser = kind(described)
        scores = recogniser.cross_validate(photos, labels(photos), n_folds=n_folds)
        folder.write(folder.path / "scores.csv", csv_bytes(scores.rows()))
        folder.remove(folder.path / "predictions.csv")
        if new:
            answers = recogniser.fit(photos, labels(photos)).predict(new).reshape(len(new), -1)
            names = [column] if column else recogniser.classes_.tolist()
            rows = ({"id": p.id} | dict(zip(names, a)) for p, a in zip(new, answers.tolist()))
            folder.write(folder.path / "predictions.csv", csv_bytes(rows))
    return scores


def _check_free(folder: RunFolder, *names: str) -> None:
    for name in (TABLE, *names):
        folder.check_free(folder.path / name)


def _roc_figure(scores: VerificationScores) -> Any:
    figure, ((axes,),) = panels(1, 1, 4.2, 4)
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.plot(scores.false_positive_rate, scores.true_positive_rate)
    axes.set(xlabel="false positive rate", ylabel="true positive rate")
    axes.set_title(f"accuracy {scores.accuracy:.3f}, AUC {scores.auc:.3f}")
    return figure
