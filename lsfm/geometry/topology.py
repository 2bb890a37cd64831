"""How triangles connect: welding, seams, neighbours, pieces and winding."""

import numpy as np

from lsfm.jit import kernel


@kernel
def first_at_same_place(vertices: np.ndarray) -> np.ndarray:
    """Return, for each vertex of shape (n, 3) in float64, the first one with equal coordinates."""
    size = 16
    while size < 2 * len(vertices):
        size *= 2
    table = np.full(size, -1, np.int32)
    first = np.empty(len(vertices), np.int32)
    place = np.empty(3)
    bits = place.view(np.uint64)
    for i in range(len(vertices)):
        code = np.uint64(0)
        for axis in range(3):
            place[axis] = vertices[i, axis]
            word = bits[axis] if bits[axis] << np.uint64(1) else np.uint64(0)  # -0.0 equals 0.0
            code = (code ^ word ^ (word >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(code >> np.uint64(33)) & (size - 1)
        while True:
            j = table[slot]
            if j < 0:
                table[slot] = first[i] = i
                break
            if (
                vertices[j, 0] == place[0]
                and vertices[j, 1] == place[1]
                and vertices[j, 2] == place[2]
            ):
                first[i] = j
                break
            slot = (slot + 1) & (size - 1)
    return first


@kernel
def triangle_neighbours(triangles: np.ndarray, n_vertices: int) -> np.ndarray:
    """Return the triangle across the edge opposite each corner, shape (n_triangles, 3).

    It is -1 at a rim, and where more than two triangles share the edge.
    """
    start = np.zeros(n_vertices + 2, np.int32)
    for t in range(len(triangles)):
        for k in range(3):
            start[min(triangles[t, k - 2], triangles[t, k - 1]) + 2] += 1
    for v in range(n_vertices):
        start[v + 2] += start[v + 1]
    far_end = np.empty(3 * len(triangles), np.int32)
    owner = np.empty(3 * len(triangles), np.int32)
    for t in range(len(triangles)):
        for k in range(3):
            a, b = triangles[t, k - 2], triangles[t, k - 1]
            slot = start[min(a, b) + 1]
            start[min(a, b) + 1] += 1
            far_end[slot], owner[slot] = max(a, b), 3 * t + k
    neighbours = np.full(3 * len(triangles), -1, np.int32)
    seen = np.full(n_vertices, -1, np.int32)
    for v in range(n_vertices):
        for slot in range(start[v], start[v + 1]):
            earlier = seen[far_end[slot]]
            if earlier < start[v]:
                seen[far_end[slot]] = slot
            elif neighbours[owner[earlier]] == -1:
                neighbours[owner[earlier]] = owner[slot]
                neighbours[owner[slot]] = owner[earlier]
            elif neighbours[owner[earlier]] >= 0:
                neighbours[neighbours[owner[earlier]]] = -2
                neighbours[owner[earlier]] = -2
    for i in range(len(neighbours)):
        neighbours[i] = neighbours[i] // 3 if neighbours[i] >= 0 else -1
    return neighbours.reshape(-1, 3)


@kernel
def wind_pieces(triangles: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each triangle's connected piece, and the sign (±1) that winds it like the piece."""
    piece = np.full(len(triangles), -1, np.int32)
    sign = np.ones(len(triangles), np.int8)
    queue = np.empty(len(triangles), np.int32)
    n_pieces = 0
    for seed in range(len(triangles)):
        if piece[seed] >= 0:
            continue
        piece[seed], queue[0], head, tail = n_pieces, seed, 0, 1
        while head < tail:
            t = queue[head]
            head += 1
            for k in range(3):
                other = neighbours[t, k]
                if other < 0 or piece[other] >= 0:
                    continue
                sign[other] = sign[t]
                for j in range(3):  # well-wound neighbours run their shared edge opposite ways
                    if (
                        triangles[other, j - 1] == triangles[t, k - 2]
                        and triangles[other, j] == triangles[t, k - 1]
                    ):
                        sign[other] = -sign[t]
                piece[other], queue[tail] = n_pieces, other
                tail += 1
        n_pieces += 1
    return piece, sign


def unique_edges(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the edges, shape (n_edges, 2), and the edge opposite each corner, shape (m, 3)."""
    a, b = triangles[:, [1, 2, 0]].astype(np.int64), triangles[:, [2, 0, 1]].astype(np.int64)
    keys, index = np.unique((np.minimum(a, b) << 32) | np.maximum(a, b), return_inverse=True)
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF]), index.reshape(-1, 3)


def compact(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertices that the triangles use, and the triangles renumbered to match."""
    is_used = np.bincount(triangles.ravel()) > 0
    return np.flatnonzero(is_used), (np.cumsum(is_used, dtype=np.int32) - 1)[triangles]


def fan_triangles(corner_counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split polygons, whose corners stand one after another in a list, into fans.

    Returns each triangle's three places in that list, shape (m, 3), and its polygon, shape (m,).
    """
    if (corner_counts == 3).all():  # as in most scans
        return np.arange(3 * len(corner_counts)).reshape(-1, 3), np.arange(len(corner_counts))
    n_triangles = np.maximum(corner_counts - 2, 0)
    polygon = np.repeat(np.arange(len(corner_counts)), n_triangles)
    first = (np.cumsum(corner_counts) - corner_counts)[polygon]
    step = np.arange(len(polygon)) - (np.cumsum(n_triangles) - n_triangles)[polygon]
    return np.column_stack([first, first + step + 1, first + step + 2]), polygon


def split_at_seams(
    triangles: np.ndarray, uv: np.ndarray, n_vertices: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Turn UVs per corner into UVs per vertex, by adding doubles after the last vertex.

    Returns the old vertex of each new one, the new triangles, and the UVs, shape (n, 2).
    """
    corners, corner_uv = triangles.flatten(), np.nan_to_num(uv.reshape(-1, 2))
    vertex_uv = np.zeros((n_vertices, 2))
    vertex_uv[corners] = corner_uv
    differs = (vertex_uv[corners] != corner_uv).any(axis=1)
    doubles, which = np.unique(
        np.column_stack([corners[differs], corner_uv[differs]]), axis=0, return_inverse=True
    )
    corners[differs] = n_vertices + which.ravel()
    source = np.r_[np.arange(n_vertices), doubles[:, 0].astype(int)]
    return source, corners.reshape(-1, 3), np.vstack([vertex_uv, doubles[:, 1:]])
