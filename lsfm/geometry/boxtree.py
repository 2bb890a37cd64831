"""A tree of boxes over triangles, and the compiled searches in it. `Surface` is its interface."""

from typing import NamedTuple

import numpy as np

from lsfm.jit import kernel

LEAF_SIZE = 6
MAX_DEPTH = 128
MAX_WALK = 24  # triangles crossed before a walk gives way to the tree

Vector = tuple[float, float, float]


class BoxTree(NamedTuple):
    """Node i holds ``order[span[i, 0]:span[i, 1]]``; its children are ``child[i]`` and the next."""

    order: np.ndarray
    span: np.ndarray
    child: np.ndarray
    box: np.ndarray


def build_tree(vertices: np.ndarray, triangles: np.ndarray) -> BoxTree:
    """Sort the triangles along a Z-order curve and split wherever the curve changes cell."""
    index_bits = max(len(triangles).bit_length(), 3)
    keys = _z_order_keys(vertices, triangles, index_bits)
    keys.sort()
    return BoxTree(*_split(vertices, triangles, keys, index_bits))


@kernel
def _spread_bits(x: int) -> int:
    x = (x | x << 32) & 0x1F00000000FFFF
    x = (x | x << 16) & 0x1F0000FF0000FF
    x = (x | x << 8) & 0x100F00F00F00F00F
    x = (x | x << 4) & 0x10C30C30C30C30C3
    return (x | x << 2) & 0x1249249249249249


@kernel
def _z_order_keys(vertices: np.ndarray, triangles: np.ndarray, index_bits: int) -> np.ndarray:
    low, high = np.inf, -np.inf
    for t in range(len(triangles)):
        for axis in range(3):
            value = vertices[triangles[t, 0], axis]
            low, high = min(low, value), max(high, value)
    cells = ((1 << ((63 - index_bits) // 3)) - 1) / max(high - low, 1e-300)
    keys = np.empty(len(triangles), np.int64)
    for t in range(len(triangles)):
        code = 0
        for axis in range(3):
            code |= _spread_bits(int((vertices[triangles[t, 0], axis] - low) * cells)) << axis
        keys[t] = code << index_bits | t
    return keys


@kernel
def _split(
    vertices: np.ndarray, triangles: np.ndarray, keys: np.ndarray, index_bits: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    order = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        order[i] = keys[i] & ((1 << index_bits) - 1)
    span = np.empty((2 * len(keys) + 1, 2), np.int32)
    child = np.empty(2 * len(keys) + 1, np.int32)
    span[0, 0], span[0, 1] = 0, len(keys)
    node, n_nodes = 0, 1
    while node < n_nodes:
        first, last = span[node, 0], span[node, 1]
        child[node] = 0
        if last - first > LEAF_SIZE:
            differing = keys[first] ^ keys[last - 1]
            low, high = first, last - 1
            while high - low > 1:  # the first key with the top differing bit set
                middle = (low + high) // 2
                changed = keys[first] ^ keys[middle]
                if changed > changed ^ differing:
                    high = middle
                else:
                    low = middle
            child[node] = n_nodes
            span[n_nodes, 0], span[n_nodes, 1] = first, high
            span[n_nodes + 1, 0], span[n_nodes + 1, 1] = high, last
            n_nodes += 2
        node += 1
    box = np.empty((n_nodes, 6))
    for node in range(n_nodes - 1, -1, -1):
        left = child[node]
        for axis in range(3):
            if left:
                least = min(box[left, axis], box[left + 1, axis])
                most = max(box[left, axis + 3], box[left + 1, axis + 3])
            else:
                least, most = np.inf, -np.inf
                for i in range(span[node, 0], span[node, 1]):
                    for k in range(3):
                        value = vertices[triangles[order[i], k], axis]
                        least, most = min(least, value), max(most, value)
            box[node, axis], box[node, axis + 3] = least, most
    return order, span[:n_nodes], child[:n_nodes], box


@kernel
def _row(array: np.ndarray, i: int) -> Vector:
    return array[i, 0], array[i, 1], array[i, 2]


@kernel
def _minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def _nearest_in_triangle(
    p: Vector, a: Vector, b: Vector, c: Vector
) -> tuple[float, float, float, int]:
    """Return the squared distance, the weights of b and c, and the edge that p is beyond, or -1."""
    u, v, w = _minus(b, a), _minus(c, a), _minus(p, a)
    uu, uv, vv, wu, wv = _dot(u, u), _dot(u, v), _dot(v, v), _dot(w, u), _dot(w, v)
    determinant = uu * vv - uv * uv
    s, t = vv * wu - uv * wv, uu * wv - uv * wu
    r = determinant - s - t
    beyond = -1
    if s >= 0 and t >= 0 and r >= 0 and determinant > 0:
        s, t = s / determinant, t / determinant
    else:
        beyond = 0 if r <= min(s, t) else (1 if s <= t else 2)
        far = uu - 2 * uv + vv
        on_u, on_v = min(max(wu / (uu + 1e-300), 0.0), 1.0), min(max(wv / (vv + 1e-300), 0.0), 1.0)
        reach = wv - wu + uu - uv
        on_far = min(max(reach / (far + 1e-300), 0.0), 1.0)
        gain_u, gain_v = on_u * (on_u * uu - 2 * wu), on_v * (on_v * vv - 2 * wv)
        gain_far = uu - 2 * wu + on_far * (on_far * far - 2 * reach)
        if gain_far < min(gain_u, gain_v):
            s, t = 1 - on_far, on_far
        elif gain_u < gain_v:
            s, t = on_u, 0.0
        else:
            s, t = 0.0, on_v
    gap = (w[0] - s * u[0] - t * v[0], w[1] - s * u[1] - t * v[1], w[2] - s * u[2] - t * v[2])
    return _dot(gap, gap), s, t, beyond


@kernel
def _gap_to_box(box: np.ndarray, node: int, p: Vector) -> float:
    x = max(box[node, 0] - p[0], p[0] - box[node, 3], 0.0)
    y = max(box[node, 1] - p[1], p[1] - box[node, 4], 0.0)
    z = max(box[node, 2] - p[2], p[2] - box[node, 5], 0.0)
    return x * x + y * y + z * z


@kernel
def nearest_places(
    tree: BoxTree,
    vertices: np.ndarray,
    triangles: np.ndarray,
    neighbours: np.ndarray,
    points: np.ndarray,
    hints: np.ndarray,
    reach: float,
    good_enough: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the triangle (-1 if none is within reach) and weights nearest to each point."""
    order, span, child, box = tree
    found = np.full(len(points), -1, np.int32)
    weights = np.zeros((len(points), 3))
    stack, stack_gap = np.empty(MAX_DEPTH, np.int32), np.empty(MAX_DEPTH)
    latest = -1
    for i in range(len(points)):
        p = _row(points, i)
        best, best_triangle, best_s, best_t = reach * reach, -1, 0.0, 0.0
        at, came_from, settled = hints[i] if hints[i] >= 0 else latest, -1, False
        for _ in range(MAX_WALK):
            if at < 0:
                break
            a, b, c = triangles[at, 0], triangles[at, 1], triangles[at, 2]
            squared, s, t, beyond = _nearest_in_triangle(
                p, _row(vertices, a), _row(vertices, b), _row(vertices, c)
            )
            if squared < best:
                best, best_triangle, best_s, best_t = squared, at, s, t
            if beyond < 0 or (came_from >= 0 and neighbours[at, beyond] == came_from):
                settled = True
                break
            at, came_from = neighbours[at, beyond], at
        depth = 0 if settled and best < good_enough * good_enough else 1
        stack[0], stack_gap[0] = 0, 0.0
        while depth:
            depth -= 1
            node = stack[depth]
            if stack_gap[depth] >= best:
                continue
            left = child[node]
            if left:
                near, far = left, left + 1
                near_gap, far_gap = _gap_to_box(box, near, p), _gap_to_box(box, far, p)
                if far_gap < near_gap:
                    near, far, near_gap, far_gap = far, near, far_gap, near_gap
                stack[depth], stack_gap[depth] = far, far_gap
                stack[depth + 1], stack_gap[depth + 1] = near, near_gap
                depth += 2
                continue
            for slot in range(span[node, 0], span[node, 1]):
                at = order[slot]
                a, b, c = triangles[at, 0], triangles[at, 1], triangles[at, 2]
                squared, s, t, _ = _nearest_in_triangle(
                    p, _row(vertices, a), _row(vertices, b), _row(vertices, c)
                )
                if squared < best:
                    best, best_triangle, best_s, best_t = squared, at, s, t
        found[i] = latest = best_triangle
        weights[i, 0], weights[i, 1], weights[i, 2] = 1 - best_s - best_t, best_s, best_t
    return found, weights


@kernel
def first_hits(
    tree: BoxTree,
    vertices: np.ndarray,
    triangles: np.ndarray,
    origins: np.ndarray,
    directions: np.ndarray,
    reach: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the triangle (-1 for a miss) and weights where each ray first meets the surface."""
    order, span, child, box = tree
    found = np.full(len(origins), -1, np.int32)
    weights = np.zeros((len(origins), 3))
    stack = np.empty(MAX_DEPTH, np.int32)
    for i in range(len(origins)):
        origin, ray = _row(origins, i), _row(directions, i)
        slope = (1 / (ray[0] + 1e-300), 1 / (ray[1] + 1e-300), 1 / (ray[2] + 1e-300))
        best, depth = reach, 1
        stack[0] = 0
        while depth:
            depth -= 1
            node = stack[depth]
            enter, leave = 0.0, best
            for axis in range(3):
                one = (box[node, axis] - origin[axis]) * slope[axis]
                two = (box[node, axis + 3] - origin[axis]) * slope[axis]
                enter, leave = max(enter, min(one, two)), min(leave, max(one, two))
            if enter > leave * (1 + 1e-12):
                continue
            if child[node]:
                stack[depth], stack[depth + 1] = child[node], child[node] + 1
                depth += 2
                continue
            for slot in range(span[node, 0], span[node, 1]):
                at = order[slot]
                a = _row(vertices, triangles[at, 0])
                u = _minus(_row(vertices, triangles[at, 1]), a)
                v = _minus(_row(vertices, triangles[at, 2]), a)
                w = _minus(origin, a)
                across, up = _cross(ray, v), _cross(w, u)
                inverse = 1 / _dot(u, across)
                s, t = _dot(w, across) * inverse, _dot(ray, up) * inverse
                distance = _dot(v, up) * inverse
                if s >= -1e-9 and t >= -1e-9 and s + t <= 1 + 1e-9 and 0 <= distance < best:
                    best, found[i] = distance, at
                    weights[i, 0], weights[i, 1], weights[i, 2] = 1 - s - t, s, t
    return found, weights
