"""What shape says about people: the t-SNE map and age classes (Booth et al., 7.2 and 7.9)."""

import numpy as np

from lsfm.analysis.batches import Meshes, shape_vectors
from lsfm.errors import CohortError
from lsfm.model.facts import AGE_BANDS, age_band
from lsfm.model.morphable import MorphableModel

PERPLEXITY = 30.0
LEAST_EMBEDDED = 5


def embed(model: MorphableModel, meshes: Meshes, *, seed: int = 0) -> np.ndarray:
    """Return the t-SNE map of registered meshes' shapes under a model; shape (n_meshes, 2)."""
    return embed_vectors(shape_vectors(model, meshes)[0], seed)


def embed_vectors(vectors: np.ndarray, seed: int = 0) -> np.ndarray:
    """Return the t-SNE map of rows of coefficients in the model's unit."""
    from sklearn.manifold import TSNE

    if len(vectors) < LEAST_EMBEDDED:
        raise CohortError(f"t-SNE needs {LEAST_EMBEDDED} meshes, and there are {len(vectors)}")
    padded = np.pad(vectors, [(0, 0), (0, max(0, 2 - vectors.shape[1]))])
    perplexity = min(PERPLEXITY, (len(vectors) - 1) / 3)
    return TSNE(perplexity=perplexity, random_state=seed).fit_transform(padded / vectors.std())


def classify_age(model: MorphableModel, train: Meshes, test: Meshes) -> dict[str, dict[str, float]]:
    """Train a linear SVM on shape to tell under 7, 7 to 18, 18 to 50 and over 50, and score it.

    Parameters
    ----------
    model : MorphableModel
    train, test : iterable of Mesh or path, or a folder
        Registered meshes. Those without an ``age`` in their `metadata` are passed over.

    Returns
    -------
    dict
        For each band in the test set, and for their ``mean``: ``precision``, ``recall``,
        ``f_score`` and the count ``n``.
    """
    return classify_vectors(*shape_vectors(model, train), *shape_vectors(model, test))


def classify_vectors(
    train: np.ndarray, train_facts: list[dict], test: np.ndarray, test_facts: list[dict]
) -> dict[str, dict[str, float]]:
    """Return `classify_age` for coefficients in the model's unit, and their metadata."""
    from sklearn.metrics import precision_recall_fscore_support
    from sklearn.svm import LinearSVC

    known, asked = (
        np.array([age_band(facts) or "" for facts in rows]) for rows in (train_facts, test_facts)
    )
    if len(set(known) - {""}) < 2 or set(asked) == {""}:
        raise CohortError(
            "age classification needs training meshes in two age bands, and test meshes with ages"
        )
    scale = train.std()  # one for all components, so that small noisy ones stay small
    svm = LinearSVC(dual=False).fit(train[known != ""] / scale, known[known != ""])
    bands = [band for band in AGE_BANDS if band in asked]
    guesses = svm.predict(test[asked != ""] / scale)
    table = np.array(
        precision_recall_fscore_support(asked[asked != ""], guesses, labels=bands, zero_division=0)
    ).T
    rows = {**dict(zip(bands, table)), "mean": np.r_[table[:, :3].mean(axis=0), len(guesses)]}
    keys = ("precision", "recall", "f_score", "n")
    return {name: dict(zip(keys, row.tolist())) for name, row in rows.items()}
