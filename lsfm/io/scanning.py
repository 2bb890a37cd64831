"""The compiled passes over text: for plain numbers, and for OBJ.

No library reads OBJ well enough: trimesh and VTK renumber vertices, libigl drops materials, and
tinyobjloader reads a damaged number as 0 without a word.
"""

import numpy as np

from lsfm.jit import kernel

SPACE, NEWLINE, RETURN, HASH, PLUS, MINUS, DOT, SLASH, ZERO, BACKSLASH = b" \n\r#+-./0\\"
E, F, M, T, U, V = b"efmtuv"
NAN, INF = int.from_bytes(b"nan"), int.from_bytes(b"inf")
LOWER_CASE = 32
PADDING = b"\n" * 4  # lets the kernels look ahead without checking bounds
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
    word = (
        (text[at] | LOWER_CASE) << 16 | (text[at + 1] | LOWER_CASE) << 8 | text[at + 2] | LOWER_CASE
    )
    if word == NAN or word == INF:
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
    if text[at] == HASH and text[at - 1] == DOT:  # 1.#QNAN and -1.#IND, from Microsoft's C
        while text[at] > SPACE:
            at += 1
        return np.nan, at
    if text[at] > SPACE and text[at] != HASH:
        return 0.0, -1
    scale = POWERS_OF_TEN[min(abs(exponent), 308)]
    return sign * (digits / scale if exponent < 0 else digits * scale), at


@kernel
def scan_numbers(text: np.ndarray, at: int, most: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Read numbers from `at` in bytes that end in `PADDING`, passing over ``#`` comments.

    Returns at most `most` numbers, how many each line with any has, and the offset of the first
    field that was not read, which is the length of the text if none is left.
    """
    values, counts = np.empty(most), np.empty(most + 1, np.int32)
    n_values = n_lines = 0
    counts[0] = 0
    while at < len(text):
        if text[at] == HASH:
            while text[at] != NEWLINE and text[at] != RETURN:
                at += 1
        elif text[at] <= SPACE:
            if _ends_line(text[at]) and counts[n_lines]:
                n_lines += 1
                counts[n_lines] = 0
            at += 1
        else:
            value, end = _number(text, at)
            if end < 0 or n_values == most:
                break
            values[n_values], at = value, end
            n_values += 1
            counts[n_lines] += 1
    return values[:n_values], counts[: n_lines + (counts[n_lines] > 0)], at


@kernel
def obj_bounds(text: np.ndarray) -> tuple[int, int, int, int, int]:
    """Return upper bounds on the rows of each array that `scan_obj` fills."""
    rows = uvs = corners = faces = others = 0
    for at in range(len(text) - 1):
        byte, ends_field = text[at], text[at + 1] <= SPACE
        rows += (byte == V) & ends_field
        uvs += (byte == T) & ends_field
        corners += (byte <= SPACE) & (not ends_field)
        faces += (byte == F) & ends_field
        others += (byte == M) | (byte == U)
    return rows, uvs, corners, faces, others


@kernel
def scan_obj(
    text: np.ndarray,
    rows: np.ndarray,
    uvs: np.ndarray,
    corners: np.ndarray,
    counts: np.ndarray,
    others: np.ndarray,
) -> tuple:
    """Parse bytes that end in `PADDING`, into arrays of the sizes that `obj_bounds` gives.

    Returns the offset of the first line that cannot be read, or -1, and how many rows of each
    array were filled.

    Parameters
    ----------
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
    return fault, n_rows, n_uvs, n_corners, n_faces, n_others


@kernel
def list_starts(values: np.ndarray) -> np.ndarray:
    """Return where each whole list starts, of lists that stand in a row with their length first."""
    starts, count, at = np.empty(len(values), np.int64), 0, 0
    while at < len(values) and 0 <= values[at] < len(values) - at:
        starts[count] = at
        count += 1
        at += int(values[at]) + 1
    return starts[:count]
