"""The dictionary model of Ferrari et al."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from lsfm.errors import CohortError
from lsfm.geometry.measure import normalised
from lsfm.jit import kernel
from lsfm.model.builders import ModelBuilder, Statistics
from lsfm.model.pca import gram_matrix
from lsfm.model.rows import blocks

BATCH = 256  # faces between two updates of the atoms
LEFT_OUT = 1e-4  # at most this share of a typical squared deviation lies outside the span
SWEEPS = 25  # of coordinate descent, from each face's last code


class DictionaryBuilder(ModelBuilder):
    """Online elastic-net dictionary learning on the deviations from the mean.

    It minimises the mean of ``|v - D w|² + l1 |w|₁ + l2 |w|²`` over the faces v, for atoms D of at
    most unit length. Such atoms lie in the span of the data, so they are learned in a basis of that
    span and lifted back. The model's `variances` are the paper's weights ŵ: each atom's energy in
    the training codes. Atoms are sorted by it.

    Parameters
    ----------
    n_components : int, optional
        The number of atoms. By default 300, or half the number of meshes if that is fewer.
    l1 : float, optional
        In the unit of the aligned meshes. By default a tenth of the typical length of a deviation,
        which suits any unit and number of vertices.
    l2 : float
    n_passes : int
        Over the data.
    seed : int
    keep_size : bool
        Leave size in the model. By default it is removed.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        l1: float | None = None,
        l2: float = 0.01,
        n_passes: int = 20,
        seed: int = 0,
        keep_size: bool = False,
    ) -> None:
        self.n_components = n_components
        self.l1 = l1
        self.l2 = l2
        self.n_passes = n_passes
        self.seed = seed
        self.keep_size = keep_size

    def learn_basis(self, data: np.ndarray) -> np.ndarray:
        return self._dictionary(data)[0]

    def _statistics(self, data: np.ndarray) -> Statistics:
        is_own = type(self).learn_basis is DictionaryBuilder.learn_basis
        return self._dictionary(data) if is_own else super()._statistics(data)

    def _dictionary(self, data: np.ndarray) -> Statistics:
        n_atoms = min(300, len(data) // 2) if self.n_components is None else self.n_components
        if not isinstance(n_atoms, int | np.integer) or not 1 <= n_atoms <= len(data):
            raise CohortError(
                f"{n_atoms} atoms were asked for, but {len(data)} meshes allow 1 to {len(data)}"
            )
        scores, pivots = _coordinates(data)
        l1 = 0.1 * np.sqrt((scores**2).sum(axis=1).mean()) if self.l1 is None else self.l1
        atoms, codes = learn_dictionary(scores, n_atoms, l1, self.l2, self.n_passes, self.seed)
        energy = (codes**2).sum(axis=0)
        order = np.argsort(-energy)[: np.count_nonzero(energy)]
        if not len(order):
            raise CohortError(f"l1={l1:g} is so large that every code is zero")
        covariance = codes[:, order].T @ codes[:, order] / (len(codes) - 1)
        mixing = np.zeros((len(order), len(data)), np.float32)
        mixing[:, pivots] = solve_triangular(scores[pivots].T, atoms[order].T).T
        basis = sum(mixing[:, rows] @ data[rows] for rows in blocks(data, 0))
        return normalised(np.asarray(basis)), np.diag(covariance), covariance


def _coordinates(data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows in an orthonormal basis of their span, and the rows that make that basis.

    A pivoted Cholesky factor of the dot products gives both, far sooner than a PCA would.
    """
    gram = gram_matrix(data, double=False)
    factor, pivots, rank, _ = dpstrf(gram, tol=LEFT_OUT * np.diag(gram).mean(), lower=True)
    scores = np.empty((len(data), rank))
    scores[pivots - 1] = np.tril(factor[:, :rank])
    return scores, pivots[:rank] - 1


def learn_dictionary(
    data: np.ndarray, n_atoms: int, l1: float, l2: float, n_passes: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return unit atoms, shape (n_atoms, d), and the codes of data of shape (n, d).

    This is the online method of Mairal et al. (2010). As they suggest for a fixed set, a face's
    new code replaces its old one in the running sums.
    """
    rng = np.random.default_rng(seed)
    atoms = data[rng.choice(len(data), n_atoms, replace=False)]
    atoms = atoms / (np.linalg.norm(atoms, axis=1, keepdims=True) + 1e-300)
    codes = np.zeros((len(data), n_atoms))
    products, pulls = np.zeros((n_atoms, n_atoms)), np.zeros_like(atoms)
    for _ in range(n_passes):
        for batch in np.array_split(rng.permutation(len(data)), -(-len(data) // BATCH)):
            old = codes[batch]
            codes[batch] = new = encode(
                atoms @ atoms.T, data[batch] @ atoms.T, old.copy(), l1, l2, SWEEPS
            )
            products += new.T @ new - old.T @ old
            pulls += (new - old).T @ data[batch]
            _update_atoms(atoms, products, pulls)
    return atoms, encode(atoms @ atoms.T, data @ atoms.T, codes, l1, l2, 10 * SWEEPS)


@kernel
def encode(
    gram: np.ndarray, dots: np.ndarray, codes: np.ndarray, l1: float, l2: float, sweeps: int
) -> np.ndarray:
    """Improve the codes in place by coordinate descent; `dots` is used up."""
    for i in range(len(codes)):
        code, rest = codes[i], dots[i]
        for j in range(len(code)):
            if code[j]:
                for m in range(len(code)):
                    rest[m] -= code[j] * gram[j, m]
        for _ in range(sweeps):
            largest = 0.0
            for j in range(len(code)):
                pull = rest[j] + gram[j, j] * code[j]
                change = (
                    np.sign(pull) * max(abs(pull) - l1 / 2, 0.0) / (gram[j, j] + l2 + 1e-300)
                    - code[j]
                )
                if change:
                    code[j] += change
                    largest = max(largest, abs(change))
                    for m in range(len(code)):
                        rest[m] -= change * gram[j, m]
            if largest <= 1e-3 * l1:
                break
    return codes


def _update_atoms(atoms: np.ndarray, products: np.ndarray, pulls: np.ndarray) -> None:
    for j in np.flatnonzero(np.diag(products) > 1e-9 * products.max()):
        atom = atoms[j] + (pulls[j] - products[j] @ atoms) / products[j, j]
        atoms[j] = atom / np.linalg.norm(atom)  # with an l1 term the best atom has full length
