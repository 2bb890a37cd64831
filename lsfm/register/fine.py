"""The last millimetres of a registration, at the template's full resolution."""

import numpy as np

from lsfm.cache import Arrays
from lsfm.deform.target import Matches, Target
from lsfm.geometry.cholesky import solve_four, stored_factor
from lsfm.geometry.measure import dot_rows, normalised, vertex_normals
from lsfm.geometry.surface import Surface
from lsfm.jit import kernel

STIFFNESS = 2.0  # in mm²: each step spreads over about its square root
GAP_LIMIT, REACH = 4.0, 8.0  # further off lie teeth, tongue, hair and debris
# Most faces take two steps. A swelling or a cleft takes more, until few mm² still move.
MOST_STEPS, SETTLED, RESTLESS_AREA = 12, 0.5, 12.0
UNTANGLE_ROUNDS = 12
FACET_SIZES = ((1.3, 2.5), (2.0, 3.5), (3.0, 4.5), (3.5, 5.5))  # each pass sets in over these


def fine_arrays(surface: Surface, areas: np.ndarray) -> Arrays:
    """Return the factorised stiffness system of a template."""
    import scipy.sparse as sp

    from lsfm.geometry.laplacian import cotangent_laplacian

    mass = areas + 1e-6 * areas.mean()
    system = sp.diags(mass) + STIFFNESS * cotangent_laplacian(surface.vertices, surface.triangles)
    return stored_factor(system, drop=1e-5) | {"mass": mass}


def settle(
    arrays: Arrays,
    vertices: np.ndarray,
    triangles: np.ndarray,
    target: Target,
    hints: np.ndarray,
    trusted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw the `trusted` vertices onto the target; return all, with their scan triangles."""
    # Each vertex moves along one smooth direction. Stepping to the nearest point instead would
    # part the skin at a cleft and crowd it on a ridge.
    mass = arrays["mass"]
    facing = np.column_stack([vertex_normals(vertices, triangles) * mass[:, None], mass])
    direction, mass = normalised(solve_four(arrays, facing)[:, :3]), mass * trusted
    vertices, limit = vertices.copy(), GAP_LIMIT + 2 * target.noise
    for step in range(MOST_STEPS):
        matches = target.match(vertices, direction, REACH, hints)
        hints = matches.places.triangle
        spread = solve_four(arrays, _pulls(matches.gap, matches.agreement, mass, limit))
        # Dividing by the spread weight carries the rim's step into a hole, fading as it goes.
        height = spread[:, 0] / (spread[:, 1] + 0.02)
        vertices += direction * height[:, None]
        if step and mass @ (np.abs(height) > SETTLED + target.noise) < RESTLESS_AREA:
            break

    # What the stiff steps leave is finer than they can bend: the template's own lids and creases.
    matches = target.match(vertices, vertex_normals(vertices, triangles), 5.0, hints)
    over_scan = (matches.agreement > -0.999) & trusted & (np.abs(matches.gap) < 1.5)
    noise = target.noise / min(target.spacing, 1.0) if target.spacing < 1.5 else 0.0
    share = over_scan * np.clip(1.5 * matches.agreement + 0.75, 0, 1)
    beyond_noise = matches.gap**2 / (matches.gap**2 + (2 * noise) ** 2 + 1e-12)
    vertices = vertices + matches.normal * (share * beyond_noise * matches.gap)[:, None]
    vertices = _round_facets(arrays, vertices, target, matches, share)
    _untangle(vertices, triangles, matches.normal, share > 0, UNTANGLE_ROUNDS)
    return vertices, matches.places.triangle


def _round_facets(
    arrays: Arrays, vertices: np.ndarray, target: Target, matches: Matches, share: np.ndarray
) -> np.ndarray:
    """Smooth away the corners of the scan's own triangles, where those are large."""
    if target.spacing < FACET_SIZES[0][0]:
        return vertices
    size = target.surface.at(matches.places, target.spacings[:, None])[:, 0]
    mass = arrays["mass"][:, None]

    def detail(field: np.ndarray) -> np.ndarray:
        return field - solve_four(arrays, np.hstack([mass * field, mass]))[:, :3]

    for sizes in FACET_SIZES:
        amount = share * np.interp(np.nan_to_num(size), sizes, (0, 1))
        if amount.mean() > 0.03:
            # Taking the detail of the detail leaves curvature alone, so nothing shrinks.
            height = dot_rows(detail(detail(vertices)), matches.normal)
            vertices = vertices - matches.normal * (amount * height)[:, None]
    return vertices


@kernel
def _pulls(gap: np.ndarray, agreement: np.ndarray, mass: np.ndarray, limit: float) -> np.ndarray:
    pulls = np.zeros((len(gap), 4))
    for i in range(len(gap)):
        pulls[i, 1] = mass[i] * min(max(3 * agreement[i], 0.0), 1.0) / (1 + (gap[i] / limit) ** 6)
        pulls[i, 0] = pulls[i, 1] * gap[i] / max(agreement[i], 0.6)
    return pulls


@kernel
def _untangle(
    vertices: np.ndarray,
    triangles: np.ndarray,
    normal: np.ndarray,
    on_scan: np.ndarray,
    rounds: int,
) -> None:
    """Relax the corners of triangles that lie flipped on the scan, and their neighbours."""
    tangled, nearby = np.zeros(len(vertices), np.bool_), np.zeros(len(vertices), np.bool_)
    total, count = np.zeros_like(vertices), np.zeros(len(vertices))
    active = np.arange(len(triangles))
    for turn in range(rounds):
        for t in active:
            a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
            facing = size = 0.0
            for k in range(3):
                across = (vertices[b, k - 2] - vertices[a, k - 2]) * (
                    vertices[c, k - 1] - vertices[a, k - 1]
                )
                across -= (vertices[b, k - 1] - vertices[a, k - 1]) * (
                    vertices[c, k - 2] - vertices[a, k - 2]
                )
                facing, size = (
                    facing + across * (normal[a, k] + normal[b, k] + normal[c, k]),
                    size + across**2,
                )
            if facing < 0.9 * np.sqrt(size) and (on_scan[a] or on_scan[b] or on_scan[c]):
                tangled[a] = tangled[b] = tangled[c] = True
        if turn == 0:  # later rounds look only two rings around the first tangles
            nearby[:] = tangled
            for _ in range(3):
                active = np.array(
                    [
                        t
                        for t in range(len(triangles))
                        if nearby[triangles[t, 0]]
                        or nearby[triangles[t, 1]]
                        or nearby[triangles[t, 2]]
                    ]
                )
                for t in active:
                    nearby[triangles[t, 0]] = nearby[triangles[t, 1]] = nearby[triangles[t, 2]] = (
                        True
                    )
        for t in active:
            for k in range(3):
                v = triangles[t, k]
                if tangled[v]:
                    count[v] += 2
                    for axis in range(3):
                        total[v, axis] += (
                            vertices[triangles[t, k - 1], axis]
                            + vertices[triangles[t, k - 2], axis]
                        )
        for t in active:
            for v in triangles[t]:
                if count[v]:
                    for axis in range(3):
                        vertices[v, axis] += 0.8 * (total[v, axis] / count[v] - vertices[v, axis])
                        total[v, axis] = 0
                    count[v], tangled[v] = 0, False
