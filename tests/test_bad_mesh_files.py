import json
import struct

import numpy as np
import pytest
import trimesh
from helpers import sphere
from hypothesis import given
from hypothesis import strategies as st
from test_mesh_files import POINTS, read

import lsfm
from lsfm.io.meshes import READERS, mesh_bytes

BALL = sphere(level=2)
BILLION = 10**9


def glb(tree):
    text = json.dumps({"asset": {"version": "2.0"}, **tree}).encode()
    return struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text), len(text), b"JSON") + text


@pytest.mark.parametrize("suffix", READERS)
def test_empty_and_mislabelled_files_are_refused_as_what_they_are(tmp_path, suffix):
    kind = "glb" if suffix == ".ply" else "ply"
    for content, cause in (
        (b"", "empty"),
        (b"<!DOCTYPE html>\n<p>Please sign in</p>\n", "web page"),
        (mesh_bytes(BALL, kind), f"content is {kind.upper()}"),
        (np.random.default_rng(0).bytes(5000), ""),
    ):
        with pytest.raises(lsfm.ReadError, match=f"a{suffix}.*{cause}"):
            read(tmp_path, f"a{suffix}", content)


@pytest.mark.parametrize("kind", ["obj", "ply", "stl", "off", "glb", "stl_ascii"])
@pytest.mark.parametrize("share", [0.3, 0.5, 0.61])
def test_a_truncated_file_is_refused(tmp_path, kind, share):
    content = trimesh.Trimesh(BALL.vertices, BALL.triangles).export(file_type=kind)
    content = content.encode() if isinstance(content, str) else content
    with pytest.raises(lsfm.ReadError, match=f"a.{kind[:3]}.*cut short"):
        read(tmp_path, f"a.{kind[:3]}", content[: int(share * len(content))].rstrip()[:-1])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.ply",
            f"ply\nformat binary_big_endian 1.0\nelement vertex {BILLION}\nend_header\n1",
        ),
        ("a.off", f"OFF\n{BILLION} 1 0\n0 0 0\n"),
        ("a.stl", bytes(80) + struct.pack("<I", BILLION) + bytes(50)),
        (
            "a.vtk",
            f"# vtk DataFile Version 3.0\n\nASCII\nDATASET POLYDATA\nPOINTS {BILLION} float\n0",
        ),
        ("a.vtp", f'<VTKFile><PolyData><Piece NumberOfPoints="{BILLION}"/></PolyData></VTKFile>'),
        ("a.glb", glb({"accessors": [{"count": BILLION, "type": "VEC3", "componentType": 5126}]})),
    ],
    ids=lambda value: value if len(value) == 5 else "",
)
def test_a_header_that_claims_a_billion_is_refused_at_once(tmp_path, name, content):
    with pytest.raises(lsfm.ReadError, match=f"{name}.*claims 1,000,000,000 .*limit"):
        read(tmp_path, name, content)


@pytest.mark.parametrize("kind", ["obj", "ply", "off", "glb"])
def test_an_index_out_of_range_is_refused(tmp_path, kind):
    content = trimesh.Trimesh(np.eye(3), [[0, 1, 2]])
    content = content.export(file_type=kind, **({"encoding": "ascii"} if kind == "ply" else {}))
    content = content.encode() if isinstance(content, str) else content
    for right, wrong in (
        (b"f 1 2 3", b"f 1 2 77"),
        (b"3 0 1 2", b"3 0 1 77"),
        (struct.pack("<3I", 0, 1, 2), struct.pack("<3I", 0, 1, 77)),
    ):
        content = content.replace(right, wrong)
    with pytest.raises(lsfm.ReadError, match=f"a.{kind}.*out of range.*vertex 77 of 3"):
        read(tmp_path, f"a.{kind}", content)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", "v 0 0 0\nv 1,5 2 3\n", "line 2"),
        ("a.obj", POINTS + "f 1 2", "cut short"),
        ("a.obj", POINTS * 30 + "vt 0 0\n", "ends before its faces"),
        ("a.xyz", "1 2 3\n4 5 6\n7 8", "point 3 has 2"),
        ("a.glb", glb({"extensionsRequired": ["KHR_draco_mesh_compression"]}), "draco"),
        ("a.gltf", '{"buffers": [{"uri": "../a.bin"}]}', "a.bin was not found"),
        ("a.fbx", "Kaydara", "that end in"),
    ],
    ids=range(7),
)
def test_other_faults_are_refused_by_name_and_cause(tmp_path, name, content, cause):
    with pytest.raises(lsfm.ReadError, match=f"{name}.*{cause}"):
        read(tmp_path, name, content)


@given(st.sampled_from(["obj", "ply", "off", "stl", "glb"]), st.integers(0, 10**6))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path_factory, kind, seed):
    rng = np.random.default_rng(seed)
    content = np.frombuffer(mesh_bytes(sphere(level=0), kind), np.uint8).copy()
    content[rng.integers(len(content), size=3)] = rng.integers(256, size=3)
    content = content[: rng.integers(len(content) // 2, 2 * len(content))].tobytes()
    try:
        mesh = read(tmp_path_factory.mktemp("d"), f"b.{kind}", content)
    except lsfm.ReadError as error:
        assert f"b.{kind}" in str(error)
    else:
        assert (mesh.triangles < len(mesh.vertices)).all()
