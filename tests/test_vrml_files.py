import gzip
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from test_mesh_files import CORNER_COLOURS, QUADRANTS, SQUARE, read

import lsfm
from lsfm.geometry.colour import vertex_colours

POINTS = "point [ 0 0 0, 1 0 0, 1e0 1 0, 0 1. 0, ]"
UVS = "point [ .25 .75, .75 .75, .75 .25, .25 .25, 9 9 ]"  # in reverse, with one to spare
COLOURS = "[ 1 0 0, 0 1 0, 0 0 1, 1 1 1 ]"
PIXELS = "image 2 2 3 0xFF0000 0x00ff00 0xFFFFFF 255"
QUAD = "coordIndex [ 0, 1, 2, 3, -1 ]"
TEXTURED = f"coord Coordinate {{{POINTS}}} texCoord TextureCoordinate {{{UVS}}}"

SECOND = f"""#VRML V2.0 utf8
WorldInfo {{ title "a {{ brace # and a hash" info [ "x", "y" ] }}
PROTO Unused [ field SFFloat size 1 ] {{ Box {{ size IS size }} }}
DEF scan-1 Transform {{ children [ # a comment with a ]
  Shape {{
    appearance Appearance {{
      material Material {{ ambientIntensity 0 diffuseColor .9 .9 .9 emissiveColor 0 0 0 }}
      texture ImageTexture {{ url "C:\\\\scans\\\\My Skin.PNG" repeatS FALSE }}
    }}
    geometry DEF faces IndexedFaceSet {{
      ccw TRUE solid FALSE {TEXTURED} normal NULL
      texCoordIndex [3,2,1,-1,3,1,0] coordIndex [0,1,2,-1,0,2,3]
    }}
  }}
] }}
ROUTE a.b TO c.d
"""
FIRST = f"""#VRML V1.0 ascii
Separator {{
  Separator {{ Translation {{ translation 5 5 5 }} Cone {{ parts (SIDES | BOTTOM) }} }}
  ShapeHints {{ vertexOrdering COUNTERCLOCKWISE }}
  Texture2 {{ TEXTURE }} TextureCoordinate2 {{{UVS}}} Coordinate3 {{{POINTS}}}
  IndexedFaceSet {{ {QUAD} textureCoordIndex [ 3, 2, 1, 0, -1 ] }}
}}
"""
FILES = {
    "second": SECOND,
    "crlf": SECOND.replace("\n", "\r\n"),
    "first": FIRST.replace("TEXTURE", 'filename "my%20skin.png"'),
    "first, with its pixels": FIRST.replace("TEXTURE", PIXELS),
    "first, with colours": f"""#VRML V1.0 ascii
        Material {{ diffuseColor {COLOURS} }} MaterialBinding {{ value PER_VERTEX_INDEXED }}
        Coordinate3 {{{POINTS}}} IndexedFaceSet {{ {QUAD} materialIndex -1 }}""",
    "colours, clockwise": f"""#VRML V2.0 utf8
        Shape {{ geometry IndexedFaceSet {{ coord Coordinate {{{POINTS}}} ccw FALSE
        coordIndex [ 0 2 1 -1 0 3 2 -1 ] color Color {{ color {COLOURS} }} }} }}""",
    "two shapes on shared points": f"""#VRML V2.0 utf8
        Shape {{ appearance DEF A Appearance {{ texture PixelTexture {{ {PIXELS} }} }}
          geometry IndexedFaceSet {{ coord DEF P Coordinate {{{POINTS}}} coordIndex [ 0 1 2 ]
          texCoord DEF T TextureCoordinate {{{UVS}}} texCoordIndex [ 3 2 1 ] }} }}
        Shape {{ appearance USE A geometry IndexedFaceSet {{ coord USE P coordIndex [ 0 2 3 ]
          texCoord USE T texCoordIndex [ 3 1 0 ] }} }}""",
}


def shape(points, faces):
    coord = f"coord Coordinate {{ point [{points}] }}"
    return f"Shape {{ geometry IndexedFaceSet {{ {coord} coordIndex [{faces}] }} }}"


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_spelling_gives_one_coloured_square(tmp_path, name, pack):
    Image.fromarray(QUADRANTS).save(tmp_path / "my skin.png")
    mesh = read(tmp_path, "a.WRL", pack(FILES[name].encode()))
    assert mesh.vertices.tolist() == SQUARE and mesh.triangles.tolist() == [[0, 1, 2], [0, 2, 3]]
    np.testing.assert_allclose(vertex_colours(mesh), CORNER_COLOURS)


def test_a_raw_scan_of_bu3dfe_takes_the_cropped_scans_image(tmp_path):
    Image.fromarray(QUADRANTS).save(tmp_path / "F0001_NE00WH_F3D.bmp")
    mesh = read(tmp_path, "F0001_NE00WH_RAW.wrl", SECOND)
    np.testing.assert_allclose(vertex_colours(mesh), CORNER_COLOURS)


@pytest.mark.parametrize(
    "text",
    [
        "#VRML V2.0 utf8\nTransform { translation 0 0 7 children Transform { scale 2 2 2 "
        "rotation 0 0 3 1.5707963268 center 1 0 0 "
        f"children [{shape('2 0 0 1 1 0 1 0 1', '0 1 2')}] }} }}",
        "#VRML V1.0 ascii\nMatrixTransform { matrix 0 2 0 0 -2 0 0 0 0 0 2 0 1 -2 7 1 }\n"
        "Coordinate3 { point [2 0 0, 1 1 0, 1 0 1] } IndexedFaceSet { coordIndex [0, 1, 2] }",
    ],
)
def test_transforms_are_applied(tmp_path, text):
    expected = [[1, 2, 7], [-1, 0, 7], [1, 0, 9]]
    np.testing.assert_allclose(read(tmp_path, "a.wrl", text).vertices, expected, atol=1e-9)


@given(
    st.integers(0, 10**6),
    st.sampled_from([" ", ",", ",\r\n\t", " # remark ]\n"]),
    st.sampled_from(["{!r}", "{:+.17E}"]),
)
def test_any_mesh_comes_back_in_its_own_order(tmp_path_factory, seed, gap, form):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(9, 3)) * 10.0 ** rng.integers(-6, 6)
    faces = [rng.choice(9, rng.integers(3, 6), replace=False).tolist() for _ in range(5)]
    numbers = gap.join(map(form.format, points.ravel().tolist()))
    text = shape(numbers, gap.join(str(corner) for face in faces for corner in [*face, -1]))
    mesh = read(tmp_path_factory.mktemp("v"), "a.wrl", "#VRML V2.0 utf8\n" + text)
    np.testing.assert_allclose(mesh.vertices, points, rtol=1e-14)
    assert mesh.triangles.tolist() == [[f[0], *pair] for f in faces for pair in pairwise(f[1:])]


@pytest.mark.parametrize("name", ["second", "first"])
def test_a_file_cut_anywhere_in_its_scene_is_refused(tmp_path, name):
    for end in range(1, FILES[name].rindex("}"), 3):
        with pytest.raises(lsfm.ReadError, match=r"a\.wrl"):
            read(tmp_path, "a.wrl", FILES[name][:end])


@given(st.sampled_from(list(FILES)), st.integers(0, 10**6))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path_factory, name, seed):
    rng, content = np.random.default_rng(seed), np.frombuffer(FILES[name].encode(), np.uint8).copy()
    content[rng.integers(len(content), size=2)] = rng.choice(list(b'9-e {}[]"#\xff'), 2)
    try:
        assert len(read(tmp_path_factory.mktemp("d"), "a.wrl", content.tobytes()).vertices)
    except lsfm.ReadError as error:
        assert "a.wrl" in str(error)


@pytest.mark.parametrize(
    ("scene", "cause"),
    [
        (shape("0 0 0 1 0 0 0 1 0", "0 1 3"), "vertex 3 of 3"),
        (shape("0 0 0\n1 0x 0\n0 1 0", "0 1 2"), "line 3"),
        (shape("0 0 0 1 0 0 0 1", "0 1 2"), "8 numbers"),
        ("Group { children [" * 2000, "not a whole"),
        (
            "DEF n0 Group {}"
            + "".join(f"DEF n{i + 1} Group {{ children [USE n{i} USE n{i}] }}" for i in range(60)),
            "more than 20,000 nodes",
        ),
    ],
    ids=range(5),
)
def test_bad_scenes_are_refused_with_the_cause(tmp_path, scene, cause):
    with pytest.raises(lsfm.ReadError, match=cause):
        read(tmp_path, "a.wrl", "#VRML V2.0 utf8\n" + scene)
