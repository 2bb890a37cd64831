import struct

import numpy as np
import pytest
import trimesh
from helpers import sphere
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import lsfm
from lsfm.geometry.colour import vertex_colours

SQUARE = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]
POINTS = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"
UVS = "vt .25 .25\nvt .75 .25\nvt .75 .75\nvt .25 .75\n"
QUADRANTS = np.array([[[255, 255, 255], [0, 0, 255]], [[255, 0, 0], [0, 255, 0]]], np.uint8)
CORNER_COLOURS = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]]


def read(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return lsfm.read_mesh(folder / name)


@pytest.mark.parametrize("suffix", ["ply", "obj", "glb", "stl"])
def test_written_files_open_in_trimesh_and_come_back_the_same(tmp_path, suffix):
    mesh = sphere()
    mesh = mesh.replace(colours=np.abs(mesh.vertices))
    lsfm.write_mesh(tmp_path / f"a.{suffix}", mesh)
    corners, back = mesh.vertices[mesh.triangles], lsfm.read_mesh(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(
        trimesh.load_mesh(tmp_path / f"a.{suffix}", process=False).triangles, corners, atol=1e-6
    )
    np.testing.assert_allclose(back.vertices[back.triangles], corners, atol=1e-6)
    assert len(back.vertices) == len(mesh.vertices)
    if suffix != "stl":
        np.testing.assert_allclose(back.colours, mesh.colours, atol=1 / 255)


@given(
    st.lists(st.floats(-1e12, 1e12), min_size=3, max_size=3),
    st.sampled_from(["{!r}", "{:.6f}", "{:+.9E}", "{:.30f}"]),
)
def test_obj_numbers_are_read_as_python_reads_them(tmp_path_factory, values, form):
    fields = [form.format(value) for value in values]
    mesh = read(tmp_path_factory.mktemp("n"), "a.obj", "v " + "\t".join(fields))
    np.testing.assert_allclose(
        mesh.vertices[0], [float(field) for field in fields], rtol=1e-14, atol=1e-280
    )


@given(st.sampled_from(["obj", "ply"]), st.integers(0, 10**6))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path_factory, suffix, seed):
    folder, rng = tmp_path_factory.mktemp("d"), np.random.default_rng(seed)
    lsfm.write_mesh(folder / f"a.{suffix}", sphere(level=0))
    content = np.fromfile(folder / f"a.{suffix}", np.uint8)
    content[rng.integers(len(content), size=3)] = rng.integers(256, size=3)
    try:
        mesh = read(
            folder,
            f"b.{suffix}",
            content[: rng.integers(len(content) // 2, 2 * len(content))].tobytes(),
        )
    except lsfm.ReadError as error:
        assert f"b.{suffix}" in str(error)
    else:
        assert (mesh.triangles < len(mesh.vertices)).all()


@pytest.mark.parametrize(
    "text",
    [
        POINTS + "f 1 2 3 4",
        POINTS + "f -4 -3 -2\nf -4 -2 -1\n",
        "\ufeff" + (POINTS + "f 1 2 3 4\n").replace("\n", "\r\n"),
        POINTS + "g a\nf 1/7/7 2/8/8 3/9/9 # no such UVs\ng b\nf 1//1 3//1 \\\n 4//1\n",
        POINTS.replace("\n", " 1.0\n") + "s off\nl 1 2\nf 1 2 3 4\n",
    ],
)
def test_obj_spellings_give_one_square(tmp_path, text):
    mesh = read(tmp_path, "a.OBJ", text)
    assert mesh.vertices.tolist() == SQUARE and mesh.triangles.tolist() == [[0, 1, 2], [0, 2, 3]]
    assert not mesh.has_colour


@pytest.mark.parametrize(
    "name",
    [
        "é skin.png",
        "É SKIN.PNG",
        "C:\\Users\\a b\\é skin.png",
        "/old/é skin.png",
        "-s 1 1 1 é skin.png",
    ],
)
@pytest.mark.parametrize("use", ["usemtl m\n", ""])
def test_a_texture_is_found_however_it_is_named(tmp_path, name, use):
    Image.fromarray(QUADRANTS).save(tmp_path / "é skin.png")
    (tmp_path / "my faces.mtl").write_text(f"newmtl m\nmap_Kd {name}\n", "utf-8")
    mesh = read(tmp_path, "a.obj", f"mtllib my faces.mtl\n{POINTS}{UVS}{use}f 1/1 2/2 3/3 4/4\n")
    np.testing.assert_allclose(vertex_colours(mesh), CORNER_COLOURS)


def test_each_material_has_its_own_image(tmp_path):
    for name in ("red", "blue"):
        Image.new("RGB", (2, 2), name).save(tmp_path / f"{name}.png")
    (tmp_path / "a.mtl").write_text("newmtl b\nmap_Kd blue.png\nnewmtl r\nmap_Kd red.png\n")
    mesh = read(
        tmp_path,
        "a.obj",
        f"mtllib a.mtl\n{POINTS}{UVS}usemtl r\nf 1/1 2/2 3/3\nusemtl b\nf 1/1 3/3 4/4\n",
    )
    np.testing.assert_allclose(vertex_colours(mesh)[[1, 3]], [[1, 0, 0], [0, 0, 1]])


def test_no_image_is_read_from_outside_the_folder(tmp_path):
    Image.fromarray(QUADRANTS).save(tmp_path / "private.png")
    (scans := tmp_path / "scans").mkdir()
    (scans / "link.png").symlink_to(tmp_path / "private.png")
    for name in ("../private.png", tmp_path / "private.png", "link.png"):
        (scans / "a.mtl").write_text(f"newmtl m\nmap_Kd {name}\n")
        mesh = read(scans, "a.obj", f"mtllib a.mtl\n{POINTS}{UVS}f 1/1 2/2 3/3\n")
        assert mesh.texture is None and "was not found" in mesh.measures["note"]


@given(
    st.sampled_from(["ascii", "binary_little_endian", "binary_big_endian"]),
    st.lists(st.integers(3, 4), min_size=1, max_size=40),
)
def test_ply_mixes_triangles_and_quads_in_any_encoding(tmp_path_factory, form, counts):
    header = f"ply\nformat {form} 1.0\nelement vertex 4\n" + "".join(
        f"property double {a}\n" for a in "xyz"
    )
    header += f"element face {len(counts)}\nproperty list uchar int vertex_index\n"
    header += "property short flags\nend_header\n"
    rows = [("3d", point) for point in SQUARE] + [(f"B{n}ih", [n, *range(n), 7]) for n in counts]
    if form == "ascii":
        body = "\n".join(" ".join(map(str, values)) for _, values in rows).encode()
    else:
        body = b"".join(
            struct.pack(("<" if "little" in form else ">") + kinds, *values)
            for kinds, values in rows
        )
    mesh = read(tmp_path_factory.mktemp("p"), "a.ply", header.encode() + body)
    assert mesh.vertices.tolist() == SQUARE
    assert mesh.triangles.tolist() == [t for n in counts for t in [[0, 1, 2], [0, 2, 3]][: n - 2]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", "", "empty"),
        ("a.obj", "v 0 0 0\nv 1,5 2 3\n", "line 2"),
        ("a.obj", POINTS + "f 1 2 9\n", "vertex 9 of 4"),
        ("a.obj", POINTS + "f 1 2", "cut short"),
        ("a.ply", POINTS, "no PLY header"),
        (
            "a.ply",
            "ply\nformat ascii 1.0\nelement vertex 1000000000\nproperty float x\nend_header\n1\n",
            "1,000,000,000",
        ),
        ("a.stl", "not a mesh", "STL"),
        ("a.glb", "not a mesh", "GLB"),
    ],
)
def test_bad_files_are_refused_by_name_and_cause(tmp_path, name, content, cause):
    with pytest.raises(lsfm.ReadError, match=f"{name}.*{cause}"):
        read(tmp_path, name, content)


def test_a_folder_is_listed_without_reading_and_without_strays(tmp_path):
    for name in [
        "a/x.obj",
        "b/x.PLY",
        "y.obj",
        "y.stl",
        "._y.obj",
        "Thumbs.db",
        "out/.lsfm/lock",
        "out/registered/y.ply",
    ]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert [file.id for file in lsfm.read_meshes(tmp_path).files] == [
        "a/x",
        "b/x",
        "y.obj",
        "y.stl",
    ]


@pytest.mark.parametrize("name", ["fuze.obj", "fuze.ply"])
def test_seams_do_not_split_vertices(shared, name):
    mesh = lsfm.read_mesh(shared / "data/formats" / name)
    assert (len(mesh.vertices), len(mesh.triangles), mesh.texture.images[0].shape) == (
        502,
        1000,
        (1024, 1024, 3),
    )
