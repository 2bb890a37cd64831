"""VTK's XML format for polygonal data."""

import base64
import lzma
import re
import zlib
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from lsfm.errors import ReadError
from lsfm.io.limits import check_counts
from lsfm.io.numbers import all_numbers, padded, whole_number
from lsfm.io.parts import Part, joined
from lsfm.io.textures import Companions, textured
from lsfm.io.vtk import Cells, PolyData, cells_between
from lsfm.mesh import Mesh

APPENDED = re.compile(rb"<AppendedData[^>]*encoding\s*=\s*.(raw|base64)[^>]*>\s*_")
DECOMPRESSORS: dict[str, Any] = {
    "vtkZLibDataCompressor": zlib.decompressobj,
    "vtkLZMADataCompressor": lzma.LZMADecompressor,
}


def read_vtp(path: Path, companions: Companions) -> Mesh:
    """Read arrays that are ASCII, base64 or appended, and perhaps packed by zlib or LZMA."""
    file = _File(path.read_bytes())
    parts = [file.part(piece) for piece in file.root.iterfind("PolyData/Piece")]
    if not parts:
        raise ReadError("it holds no polygonal data")
    mesh, uv, image_index = joined(parts)
    return textured(mesh, uv, [], image_index, companions)


class _File:
    def __init__(self, content: bytes) -> None:
        self.appended, self.is_raw = memoryview(b""), False
        if tail := APPENDED.search(content):  # raw bytes are not XML
            self.appended, self.is_raw = memoryview(content)[tail.end() :], tail[1] == b"raw"
            content = content[: tail.start()] + b"</VTKFile>"
        self.root = ElementTree.fromstring(content)
        self.is_big_endian = self.root.get("byte_order") == "BigEndian"
        self.size_type = self._type(self.root.get("header_type", "UInt32"))

    def part(self, piece: ElementTree.Element) -> Part:
        n_points = whole_number(piece.attrib["NumberOfPoints"])
        check_counts(n_points)
        data = PolyData(self._array(piece.findall("Points/DataArray")[0], n_points))
        data.polygons, data.strips = self._cells(piece, "Polys"), self._cells(piece, "Strips")
        for group in piece.iterfind("PointData"):
            for array in group.iterfind("DataArray"):
                name = array.get("Name", "")
                if name == group.get("TCoords"):
                    data.uv = self._array(array, n_points)[:, :2]
                elif array.get("NumberOfComponents") in ("3", "4"):
                    values = self._array(array, n_points)
                    data.offer_colours(name, values, self._type(array.attrib["type"]).str[1:])
        triangles = data.triangles()
        uv = None if data.uv is None else data.uv[triangles]
        return Part(piece, data.points, triangles, data.colours, uv)

    def _cells(self, piece: ElementTree.Element, kind: str) -> Cells | None:
        if not (count := whole_number(piece.get(f"NumberOf{kind}", "0"))):
            return None
        check_counts(0, count)
        arrays = {array.get("Name"): array for array in piece.iterfind(f"{kind}/DataArray")}
        ends = self._array(arrays["offsets"], count).ravel()
        check_counts(0, int(ends[-1]) // 3)
        return cells_between(self._array(arrays["connectivity"], int(ends[-1])).ravel(), ends)

    def _type(self, name: str) -> np.dtype:
        return np.dtype(name.lower()).newbyteorder(">" if self.is_big_endian else "<")

    def _array(self, array: ElementTree.Element, n_rows: int) -> np.ndarray:
        width = whole_number(array.get("NumberOfComponents", "1"))
        if not 0 < width <= 4:
            raise ReadError(f"it has an array of {width} numbers per point")
        kind, text = self._type(array.attrib["type"]), (array.text or "").encode()
        n_bytes = whole_number(str(n_rows)) * width * kind.itemsize
        if array.get("format") == "ascii":
            values = all_numbers(padded(text))[0]
        elif array.get("format") == "appended":
            stream = self.appended[int(array.attrib["offset"]) :]
            values = np.frombuffer(self._unpacked(stream, self.is_raw, n_bytes), kind)
        else:
            stream = memoryview(b"".join(text.split()))
            values = np.frombuffer(self._unpacked(stream, False, n_bytes), kind)
        if len(values) != n_rows * width:
            raise ReadError(
                f"it is cut short or damaged: {n_rows * width:,} numbers are promised "
                f"and {len(values):,} follow"
            )
        return values.reshape(n_rows, width)

    def _unpacked(self, stream: memoryview, is_raw: bool, n_bytes: int) -> bytes:
        """Return an array's bytes, which follow its size, or the sizes of its packed blocks."""

        def first(count: int) -> bytes:
            if is_raw:
                return bytes(stream[:count])
            # Sizes and content may be encoded apart, and then padding stands between them.
            runs = re.findall(rb"[^=]+=*", stream[: 4 * (count // 3 + 2)])
            runs = [run[: len(run) // 4 * 4] for run in runs]
            return b"".join(map(base64.b64decode, runs))[:count]

        word, compressor = self.size_type.itemsize, self.root.get("compressor")
        if not compressor:
            return first(word + n_bytes)[word:]
        if compressor not in DECOMPRESSORS:
            raise ReadError(f"it is packed by {compressor}; save it with zlib")
        start = word * (3 + int(np.frombuffer(first(word), self.size_type)[0]))
        sizes = np.frombuffer(first(start), self.size_type)[3:].tolist()
        packed, content = first(start + sum(sizes)), bytearray()
        for size in sizes:
            if len(content) < n_bytes:
                try:
                    block = packed[start : start + size]
                    content += DECOMPRESSORS[compressor]().decompress(block, n_bytes - len(content))
                except lzma.LZMAError as error:
                    raise ValueError(error) from None
            start += size
        return bytes(content)
