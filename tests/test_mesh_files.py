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


@pytest.mark.parametrize("suffix", ["ply", "obj", "glb", "stl", "off"])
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
    if suffix not in ("stl", "off"):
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
        "maps\\e\u0301 skin.png",
        "\udce9 skin.png",  # Latin-1
        "-s 1 1 1 é skin.png",
    ],
)
@pytest.mark.parametrize("use", ["usemtl m\n", ""])
def test_a_texture_is_found_however_it_is_named(tmp_path, name, use):
    Image.fromarray(QUADRANTS).save(tmp_path / "é skin.png")
    (tmp_path / "my faces.mtl").write_text(
        f"newmtl plain\nnewmtl m\nmap_Kd {name}\n", "utf-8", "surrogateescape"
    )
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


@pytest.mark.parametrize("full", [1, 255])
def test_obj_has_colours_on_its_vertex_lines(tmp_path, full):
    rows = np.hstack([SQUARE, full * np.array(CORNER_COLOURS)])
    text = "".join("v {} {} {} {} {} {} 1\n".format(*row) for row in rows) + "f 1 2 3 4\n"
    assert read(tmp_path, "a.obj", text).colours.tolist() == CORNER_COLOURS


def test_seams_groups_and_unused_vertices_leave_the_order_alone(tmp_path):
    Image.fromarray(QUADRANTS).save(tmp_path / "a.png")
    text = f"v 9 9 9\n{POINTS}{UVS}vt .1 .2 0\nvt .3 .4 0\n"
    text += "o b\nf 4/5 5/4 2/6\ng a\nf 2/1 3/2 4/3\nv 8 8 8\n"
    mesh = read(tmp_path, "a.obj", text)
    assert mesh.vertices.tolist() == [[9, 9, 9], *SQUARE, [8, 8, 8]]
    assert mesh.triangles.tolist() == [[3, 4, 1], [1, 2, 3]]
    np.testing.assert_allclose(mesh.texture.uv[0], [[0.1, 0.2], [0.25, 0.75], [0.3, 0.4]])


@pytest.mark.parametrize("library", ["", "mtllib a.mtl\n"])
def test_an_image_without_uvs_gives_geometry_and_a_note(tmp_path, library):
    Image.fromarray(QUADRANTS).save(tmp_path / "a.jpg")
    (tmp_path / "a.mtl").write_text("newmtl m\nmap_Kd a.jpg\n")
    mesh = read(tmp_path, "a.obj", f"{library}{POINTS}f 1/1 2/2 3/3\n")
    assert not mesh.has_colour and "no UVs" in mesh.measures["note"]


def test_ply_with_uvs_per_corner_a_named_image_and_a_nan_vertex(tmp_path):
    Image.fromarray(QUADRANTS).save(tmp_path / "my skin.png")
    mesh = read(
        tmp_path,
        "a.ply",
        "ply\r\nformat ascii 1.0\r\ncomment TextureFile D:\\My Skin.png \r\nelement vertex 5\r\n"
        "property float x\r\nproperty float y\r\nproperty float z\r\nelement face 1\r\n"
        "property list uchar int vertex_indices\r\nproperty list uchar float texcoord\r\n"
        f"end_header\r\n{POINTS.replace('v ', '')}nan -1.#IND NaN\r\n"
        "4 0 1 2 3 8 .25 .25 .75 .25 .75 .75 .25 .75\r\n",
    )
    assert mesh.vertices[:4].tolist() == SQUARE and np.isnan(mesh.vertices[4]).all()
    np.testing.assert_allclose(vertex_colours(mesh)[:4], CORNER_COLOURS)


def test_a_nan_vertex_changes_no_registration(tmp_path, scan):
    broken = scan.replace(
        vertices=np.vstack([scan.vertices, [np.nan] * 3]), colours=None, texture=None
    )
    broken = broken.replace(triangles=np.vstack([scan.triangles, [0, 1, len(scan.vertices)]]))
    lsfm.write_mesh(tmp_path / "a.ply", broken)
    back = lsfm.read_mesh(tmp_path / "a.ply").replace(landmarks=scan.landmarks)
    register = lsfm.NICP(template="low")
    assert np.abs(register(back).vertices - register(scan).vertices).mean() < 0.01


def test_stl_soup_is_joined_in_text_and_in_a_padded_binary_file(tmp_path):
    square = trimesh.Trimesh(SQUARE, [[0, 1, 2], [0, 2, 3]])
    binary = b"solid" + square.export(file_type="stl")[5:] + bytes(2)
    for content in (square.export(file_type="stl_ascii").replace("solid", "solid é"), binary):
        mesh = read(tmp_path, "a.STL", content)
        assert (mesh.vertices.tolist(), len(mesh.triangles)) == (SQUARE, 2)


@given(st.lists(st.integers(3, 4), max_size=9), st.sampled_from(["\n", " ", "\r\n# remark\r\n"]))
def test_off_has_colours_and_polygons(tmp_path_factory, counts, gap):
    rows = [
        [*point, *(255 * np.array(colour)), 255] for point, colour in zip(SQUARE, CORNER_COLOURS)
    ]
    rows += [[n, *range(n), 9, 9, 9] for n in counts]
    text = f"COFF{gap}4 {len(counts)} 0\n" + "\n".join(" ".join(map(str, row)) for row in rows)
    mesh = read(tmp_path_factory.mktemp("o"), "a.off", text)
    assert (mesh.vertices.tolist(), mesh.colours.tolist()) == (SQUARE, CORNER_COLOURS)
    assert mesh.triangles.tolist() == [t for n in counts for t in [[0, 1, 2], [0, 2, 3]][: n - 2]]


@pytest.mark.parametrize(
    "text",
    [
        "1.5 2 3 0 0 1\n4 5 6 0 1 0\n",
        "//X,Y,Z\r\n2\r\n1.5,2,3\r\n4,5,6",
        "name;x\n1,5;2;3\n4;5;6\n",
    ],
)
def test_xyz_spellings_give_one_cloud(tmp_path, text):
    mesh = read(tmp_path, "a.xyz", text)
    assert mesh.vertices.tolist() == [[1.5, 2, 3], [4, 5, 6]] and not mesh.has_colour


@pytest.mark.parametrize("suffix", ["ply", "obj", "glb", "off"])
def test_a_point_cloud_stays_one(tmp_path, suffix):
    lsfm.write_mesh(tmp_path / f"a.{suffix}", lsfm.Mesh(sphere().vertices))
    back = lsfm.read_mesh(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(back.vertices, sphere().vertices, atol=1e-6)
    assert not len(back.triangles)


def test_gltf_takes_its_buffers_from_beside_it(tmp_path):
    scene = trimesh.Scene()
    scene.add_geometry(
        trimesh.Trimesh(SQUARE, [[0, 1, 2]], process=False), transform=np.diag([2.0, 2, 2, 1])
    )
    for name, content in trimesh.exchange.gltf.export_gltf(scene).items():
        (tmp_path / name).write_bytes(content)
    assert (lsfm.read_mesh(tmp_path / "model.gltf").vertices / 2).tolist() == SQUARE


def test_a_folder_is_listed_without_reading_and_without_strays(tmp_path):
    for name in [
        "a/x.obj",
        "b/x.PLY",
        "y.obj",
        "y.stl",
        "._y.obj",
        "Thumbs.db",
        ".DS_Store",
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
