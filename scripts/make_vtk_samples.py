"""Have VTK itself write one small mesh in each of its encodings, for tests/test_vtk_files.py.

Needs ``pip install vtk``. The mesh is a quad, a triangle and a strip on eight coloured points.
"""

import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import vtk
from vtk.util.numpy_support import numpy_to_vtk

POINTS = np.array([[x, y, 0.25 * x * y] for x in range(4) for y in range(2)])


def named(name, values):
    array = numpy_to_vtk(np.ascontiguousarray(values), deep=True)
    array.SetName(name)
    return array


def cells(*lists):
    array = vtk.vtkCellArray()
    for corners in lists:
        array.InsertNextCell(len(corners), corners)
    return array


def sample():
    mesh, points, remark = vtk.vtkPolyData(), vtk.vtkPoints(), vtk.vtkStringArray()
    points.SetData(named("Points", POINTS))
    points.GetData().GetRange(-1)  # leaves METADATA in legacy files
    mesh.SetPoints(points)
    mesh.SetLines(cells([0, 7]))
    mesh.SetPolys(cells([0, 2, 3, 1], [2, 4, 3]))
    mesh.SetStrips(cells([3, 4, 5, 6, 7]))
    mesh.GetPointData().SetScalars(named("RGB", (POINTS * 80).astype(np.uint8)))
    mesh.GetPointData().SetTCoords(named("uv", POINTS[:, :2] / 4))
    mesh.GetPointData().SetNormals(named("Normals", np.ones((8, 3), np.float32)))
    mesh.GetPointData().AddArray(named("quality", np.arange(8, dtype=np.int32)))
    mesh.GetCellData().AddArray(named("patch", np.zeros((4, 3), np.uint8)))
    remark.SetName("SPACE")  # as 3D Slicer adds it
    remark.InsertNextValue("LPS")
    mesh.GetFieldData().AddArray(remark)
    return mesh


def writers():
    """Yield a file's name, its writer, and the settings to call."""
    for version in (42, 51):
        for form in ("ASCII", "Binary"):
            for name, kind in (("poly", "PolyData"), ("grid", "UnstructuredGrid")):
                writer = getattr(vtk, f"vtk{kind}Writer")()
                writer.SetFileVersion(version)
                yield f"{name}_{version}_{form}.vtk", writer, [f"SetFileTypeTo{form}"]
    for name, settings in {
        "Ascii": ["SetDataModeToAscii"],
        "inline": ["SetDataModeToBinary", "SetCompressorTypeToNone"],
        "inline_zlib": ["SetDataModeToBinary", "SetHeaderTypeToUInt64"],
        "appended_zlib": [],
        "appended": ["SetCompressorTypeToNone", "SetByteOrderToBigEndian"],
        "raw": ["EncodeAppendedDataOff", "SetCompressorTypeToNone"],
        "raw_lzma": ["EncodeAppendedDataOff", "SetCompressorTypeToLZMA"],
    }.items():
        writer = vtk.vtkXMLPolyDataWriter()
        writer.SetBlockSize(64)
        yield f"{name}.vtp", writer, settings


target = Path(__file__).parents[1] / "tests/data/vtk_samples.zip"
grid = vtk.vtkAppendFilter()
grid.SetInputData(sample())
grid.Update()
with TemporaryDirectory() as scratch, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
    for name, writer, settings in writers():
        for setting in settings:
            getattr(writer, setting)()
        writer.SetInputData(grid.GetOutput() if name.startswith("grid") else sample())
        writer.SetFileName(f"{scratch}/{name}")
        writer.Write()
        archive.write(f"{scratch}/{name}", name)
