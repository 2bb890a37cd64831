"""The last millimetres of a registration, at the template's full resolution."""

import numpy as np

from lsfm.cache import Arrays
from lsfm.deform.target import Matches, Target
from lsfm.geometry.cholesky import solve_four, stored_factor
from lsfm.geometry.measure import dot_rows, normalised, vertex_normals
from lsfm.geometry.surface import Surface
from lsfm.jit import kernel
from lsfm.register.untangle import untangle

STIFFNESS = 2.0  # in mm²: each step spreads over about its square root
GAP_LIMIT, REACH = 4.0, 8.0  # further off lie teeth, tongue, hair and debris
# Most faces take two steps. A swelling or a cleft takes more, until few mm² still move.
MOST_STEPS, SETTLED, RESTLESS_AREA = 12, 0.5, 12.0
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
    tangled = vertices.copy()
    untangle(vertices, triangles, matches.normal * over_scan[:, None])
    # Relaxing cuts across a crease, so what it moved goes halfway back to the scan.
    moved = np.flatnonzero(over_scan & (vertices[:, 2] != tangled[:, 2]))
    back = target.match(vertices[moved], matches.normal[moved], 1.5, matches.places.triangle[moved])
    vertices[moved] += back.normal * (0.5 * back.gap * (back.agreement > 0))[:, None]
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
