"""The compiled pass over the bytes of an OBJ file.

No library does this job: trimesh and VTK renumber vertices, libigl drops materials, and
tinyobjloader reads a damaged number as 0 without a word.
"""

import numpy as np

from lsfm.jit import kernel

SPACE, NEWLINE, RETURN, HASH, PLUS, MINUS, DOT, SLASH, ZERO, BACKSLASH = b" \n\r#+-./0\\"
E, F, I, M, N, T, U, V = b"efimntuv"  # noqa: E741
LOWER_CASE = 32
POWERS_OF_TEN = 10.0 ** np.arange(309)


@kernel
def _ends_line(byte: int) -> bool:
    return byte == NEWLINE or byte == RETURN or byte == HASH


@kernel
def _next_field(text: np.ndarray, at: int) -> int:
    while True:
        if text[at] == BACKSLASH and text[at + 1] <= SPACE:  # the line goes on
            at += 3 if text[at + 1] == RETURN and text[at + 2] == NEWLINE else 2
        elif text[at] <= SPACE and not _ends_line(text[at]):
            at += 1
        else:
            return at


@kernel
def _integer(text: np.ndarray, at: int) -> tuple[int, int]:
    sign = -1 if text[at] == MINUS else 1
    at += text[at] == MINUS or text[at] == PLUS
    value = 0
    while ZERO <= text[at] <= ZERO + 9:
        value = min(10 * value + (int(text[at]) - ZERO), 2**31 - 1)
        at += 1
    return sign * value, at


@kernel
def _number(text: np.ndarray, at: int) -> tuple[float, int]:
    """Return the number at `at` and where it ends, or -1 if the field is no number."""
    sign = -1.0 if text[at] == MINUS else 1.0
    at += text[at] == MINUS or text[at] == PLUS
    if (text[at] | LOWER_CASE == N or text[at] | LOWER_CASE == I) and (
        text[at + 1] | LOWER_CASE == N or text[at + 2] | LOWER_CASE == N
    ):  # nan or inf
        while text[at] > SPACE:
            at += 1
        return np.nan, at
    digits, exponent, start, after_dot = 0, 0, at, False
    while True:
        if ZERO <= text[at] <= ZERO + 9:
            if digits < 10**17:
                digits = 10 * digits + (int(text[at]) - ZERO)
                exponent -= after_dot
            else:
                exponent += not after_dot
        elif text[at] == DOT and not after_dot:
            after_dot = True
        else:
            break
        at += 1
    if at - start <= after_dot:
        return 0.0, -1
    if text[at] | LOWER_CASE == E:
        power, at = _integer(text, at + 1)
        exponent += power
    if text[at] > SPACE and text[at] != HASH:
        return 0.0, -1
    scale = POWERS_OF_TEN[min(abs(exponent), 308)]
    return sign * (digits / scale if exponent < 0 else digits * scale), at


@kernel
def parse(text: np.ndarray) -> tuple:
    """Parse bytes that end in four newlines.

    Returns
    -------
    fault : int
        The offset of the first line that cannot be read, or -1.
    rows : ndarray, shape (n, 7)
        The numbers of each ``v`` line, padded with NaN.
    uvs : ndarray, shape (n, 2)
    corners : ndarray, shape (n, 2)
        Each corner's vertex and UV, from 0. A corner with no UV has -1.
    counts : ndarray
        The number of corners of each face.
    others : ndarray, shape (n, 3)
        For each line that starts with ``m`` or ``u``: its start, its end, and the faces before it.
    """
    # Upper bounds from the shortest spelling of each; pages never written to cost no memory.
    rows, uvs = np.empty((len(text) // 8 + 1, 7)), np.empty((len(text) // 3 + 1, 2))
    corners, counts = np.empty((len(text) // 2, 2), np.int32), np.empty(len(text) // 2, np.int32)
    others = np.empty((len(text) // 2, 3), np.int64)
    n_rows = n_uvs = n_corners = n_faces = n_others = at = 0
    fault = -1
    while at < len(text) - 4 and fault < 0:
        start = at = _next_field(text, at)
        if text[at] == V and text[at + 1] <= SPACE:
            at += 1
            for k in range(7):
                at = _next_field(text, at)
                rows[n_rows, k], end = _number(text, at)
                if end < 0:
                    rows[n_rows, k:] = np.nan
                    fault = start if k < 3 else -1
                    break
                at = end
            n_rows += 1
        elif text[at] == V and text[at + 1] == T and text[at + 2] <= SPACE:
            at += 2
            for k in range(2):
                at = _next_field(text, at)
                uvs[n_uvs, k], end = _number(text, at)
                if end < 0 and not _ends_line(text[at]):
                    fault = start
                at = max(at, end)
            n_uvs += 1
        elif text[at] == F and text[at + 1] <= SPACE:
            at, first = _next_field(text, at + 1), n_corners
            while text[at] == MINUS or ZERO <= text[at] <= ZERO + 9:
                vertex, at = _integer(text, at)
                uv = 0
                if text[at] == SLASH:
                    uv, at = _integer(text, at + 1)
                corners[n_corners, 0] = n_rows + vertex if vertex < 0 else vertex - 1
                corners[n_corners, 1] = n_uvs + uv if uv < 0 else uv - 1
                n_corners += 1
                while text[at] > SPACE and text[at] != HASH:
                    at += 1
                at = _next_field(text, at)
            counts[n_faces] = n_corners - first
            n_faces += 1
            if n_corners - first < 3 and (not _ends_line(text[at]) or at >= len(text) - 4):
                fault = start
        while text[at] != NEWLINE and text[at] != RETURN:
            at += 1
        if text[start] == M or text[start] == U:
            others[n_others, 0], others[n_others, 1], others[n_others, 2] = start, at, n_faces
            n_others += 1
        at += 1
    return (
        fault,
        rows[:n_rows],
        uvs[:n_uvs],
        corners[:n_corners],
        counts[:n_faces],
        others[:n_others],
    )
