"""Reading times beside trimesh's, refusals of bad files, and a very dense scan.

python benchmarks/formats.py [--vertices 60000] [--dense 2000000]
"""

import argparse
import struct
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import trimesh
from common import LSFM, print_table, run
from PIL import Image

import lsfm
from lsfm.io.tables import text_rows
from lsfm.simulate.cohort import simulate_scan

REPEATS = 7
# Reads one file under a cap of 2 GB on the address space, and prints the refusal.
CAPPED_READ = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
import lsfm
try:
    lsfm.read_mesh(sys.argv[1])
except lsfm.ReadError as error:
    print(error)
else:
    sys.exit("it was not refused")
"""


def best_time(function):
    def once():
        start = time.perf_counter()
        function()
        return time.perf_counter() - start

    return min(once() for _ in range(REPEATS))


def scan(n_vertices):
    mesh = simulate_scan((11, 0), n_vertices=min(n_vertices, 60_000))[0]
    vertices, triangles = mesh.vertices, mesh.triangles
    while len(vertices) < 0.9 * n_vertices:
        wanted = min(len(triangles), (n_vertices - len(vertices)) * 2 // 3)
        vertices, triangles = trimesh.remesh.subdivide(vertices, triangles, np.arange(wanted))
    return lsfm.Mesh(vertices, triangles)


def write_as_scanners_do(folder, mesh):
    """Write a textured OBJ with normals, and the other formats."""
    flat = mesh.vertices[:, :2]
    uv, corners = (flat - flat.min(axis=0)) / np.ptp(flat, axis=0), mesh.triangles + 1
    Image.new("RGB", (4, 4), "tan").save(folder / "a.png")  # so that decoding takes no time
    (folder / "a.mtl").write_text("newmtl skin\nmap_Kd a.png\n")
    points, normals = text_rows("%.6f %.6f %.6f", mesh.vertices), np.ones_like(mesh.vertices)
    obj = [
        b"mtllib a.mtl\nusemtl skin\n",
        text_rows("v %.6f %.6f %.6f", mesh.vertices),
        text_rows("vt %.6f %.6f", uv),
        text_rows("vn %.6f %.6f %.6f", normals / 3**0.5),
        text_rows("f" + " %d/%d/%d" * 3, corners.repeat(3, axis=1)),
    ]
    (folder / "a.obj").write_bytes(b"".join(obj))
    shape = b"IndexedFaceSet { coord Coordinate { point [%s] } coordIndex [%s] }"
    shape %= (points, text_rows("%d, %d, %d, -1,", mesh.triangles))
    (folder / "a.wrl").write_bytes(b"#VRML V2.0 utf8\nShape { geometry %s }\n" % shape)
    (folder / "a.vtk").write_bytes(
        b"# vtk DataFile Version 3.0\n\nASCII\nDATASET POLYDATA\nPOINTS %d float\n%s"
        b"POLYGONS %d %d\n%s"
        % (len(uv), points, len(corners), 4 * len(corners), text_rows("3 %d %d %d", corners - 1))
    )
    for kind in ("ply", "off", "stl", "glb"):
        lsfm.write_mesh(folder / f"a.{kind}", mesh)


def reading_times(folder):
    for kind in ("obj", "ply", "off", "stl", "glb", "wrl", "vtk"):
        path = folder / f"a.{kind}"
        assert kind != "obj" or lsfm.read_mesh(path).texture is not None
        ours = best_time(lambda path=path: lsfm.read_mesh(path))
        if kind in ("wrl", "vtk"):
            yield kind, f"{ours:.3f}", "cannot", ""
        else:  # trimesh has to join the corners of STL too
            peer = best_time(lambda p=path: trimesh.load_mesh(p, process=p.suffix == ".stl"))
            yield kind, f"{ours:.3f}", f"{peer:.3f}", f"{ours / peer:.2f}"


def refusals(folder):
    bad = {"empty.obj": b"", "mislabelled.obj": (folder / "a.ply").read_bytes()}
    for kind in ("obj", "ply", "stl", "glb", "wrl", "vtk"):
        content = (folder / f"a.{kind}").read_bytes()
        bad[f"truncated.{kind}"] = content[: len(content) * 2 // 3].rstrip()
    bad["index.obj"] = (folder / "a.obj").read_bytes() + b"f 1 2 999999999\n"
    bad["billion.ply"] = b"ply\nformat ascii 1.0\nelement vertex 1000000000\nend_header\n"
    bad["billion.stl"] = bytes(80) + struct.pack("<I", 10**9)
    for name, content in bad.items():
        (folder / name).write_bytes(content)
        # With an empty cache, as after installing, the time includes compiling.
        cache = str(folder / f"cache {name}")
        result = run(sys.executable, "-c", CAPPED_READ, folder / name, NUMBA_CACHE_DIR=cache)
        yield name, f"{result.seconds:.1f}", result.output.strip()


def dense_scan(folder, n_vertices):
    mesh = scan(n_vertices)
    for kind in ("ply", "obj"):
        lsfm.write_mesh(folder / kind / f"a.{kind}", mesh)
        result = run(*LSFM, "register", folder / kind, folder / f"out {kind}", "-j", 1)
        row = lsfm.read_metadata(folder / f"out {kind}/scans.csv").rows["a"]
        figures = f"{result.seconds:.1f}", f"{result.peak_mb:.0f}", f"{row['surface_mm']:.3f}"
        yield kind, f"{len(mesh.vertices):,}", row["status"], *figures


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--vertices", type=int, default=60_000)
parser.add_argument("--dense", type=int, default=2_000_000)
options = parser.parse_args()
with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    write_as_scanners_do(scratch, usual := scan(options.vertices))
    print(f"{len(usual.vertices):,} vertices\n")
    print_table(["format", "lsfm, s", "trimesh, s", "ratio"], list(reading_times(scratch)))
    print_table(["file", "s", "message"], list(refusals(scratch)))
    header = ["lsfm register", "vertices", "status", "s", "MB", "surface, mm"]
    print_table(header, list(dense_scan(scratch, options.dense)))
