import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lsfm
from lsfm.io.landmarks import FORMATS, landmark_bytes

POINTS = np.array([[1.5, -2, 30.25], [np.nan] * 3, [4, 5.5, 6]])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "1.5 -2 30.25\nnan nan nan\n4 5.5 6"),
        ("a.txt", "# mm\r\n\r\n1,5  -2 30,25\r\nNA NA NA\r\n4 5,5 6\r\n"),
        ("a.csv", '\ufeffname,x,y,z\n"tip, nose",1.5,-2,30.25\nchin,,,\near,4,5.5,6\n'),
        (
            "a.csv",
            "Patient 7;;;\n;;;\nNr;Z (mm);X (mm);Y (mm)\n1;30,25;1,5;-2\n2;;;\n3;6;4;5,5\n;;;\n",
        ),
        ("a.csv", "1,1.5,-2,30.25\n2,NA,NA,NA\n3,4,5.5,6\n"),
        ("a.csv", "1.5,-2,30.25\n,,\n4,5.5,6\n,,\n"),
        ("a.csv", "point,x,y,z\n,mm,mm,mm\na,1.5,-2,30.25\nb,,,\nc,4,5.5,6\nTotal,5.5,3.5,36.25\n"),
        ("a.tsv", "tip\t1.5\t-2\t30.25\nchin\t\t\t\near\t4\t5.5\t6\n"),
        ("a.txt", "1.5, -2, 30.25\n9999, 9999, 9999\n4, 5.5, 6\n"),
        ("a.pts", "Version 1.0\n3\nS000 1.5 -2 30.25\nS001 9999 9999 9999\nS002 4 5.5 6\n"),
        ("a.txt", "1.5 ,-2 ,30.25\nNA ,NA ,NA\n4 ,5.5 ,6\n"),
        ("a.bnd", "17\t\t1.5\t-2\t30.25\r\n9\t\tNaN\tNaN\tNaN\r\n4\t\t4\t5.5\t6\r\n"),
        ("a.TPS", "lm3=2\n3 -4 60,5\nNA NA NA\nCURVES=1\nPOINTS=1\n8 11 12\nID=a\nSCALE=0.5\n"),
        (
            "a.fcsv",
            "# CoordinateSystem = RAS\n1,-1.5,2,30.25,0,0,0,1,1,1,0,a,,,2,0\n"
            "2,0,0,0,0,0,0,1,1,1,0,b,,,0,0\n3,-4,-5.5,6,0,0,0,1,1,1,0,c,,\n",
        ),
        (
            "a.pp",
            '<PickedPoints><point x="1.5" y="-2" z="30.25" active="1"/>'
            '<point x="0" y="0" z="0" active="0"/><point x="4" y="5.5" z="6"/></PickedPoints>',
        ),
        (
            "a.mrk.json",
            '{"markups": [{"type": "Fiducial", "coordinateSystem": "RAS", "controlPoints": '
            '[{"position": [-1.5, 2, 30.25]}, '
            '{"position": [0, 0, 0], "positionStatus": "undefined"}, '
            '{"position": [-4, -5.5, 6]}]}]}',
        ),
    ],
)
def test_every_spelling_gives_the_same_points(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    np.testing.assert_array_equal(lsfm.read_landmarks(tmp_path / name), POINTS)


@pytest.mark.parametrize("row", ['"1,030.75",2.5,3', "1.030,75;2,5;3", "1\xa0030,75;2,5;3"])
def test_thousands_separators_are_no_decimal_points(tmp_path, row):
    (tmp_path / "a.csv").write_text(row, "utf-8")
    assert lsfm.read_landmarks(tmp_path / "a.csv").tolist() == [[1030.75, 2.5, 3]]


WRITTEN = [(suffix, width) for suffix, f in FORMATS.items() if f.text for width in f.widths]


@pytest.mark.parametrize(("suffix", "width"), WRITTEN)
@settings(max_examples=8)
@given(st.integers(0, 10**6))
def test_written_points_come_back(tmp_path_factory, suffix, width, seed):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("w") / f"a{suffix}"
    points = rng.normal(size=(rng.integers(2, 9), width)) * 10.0 ** rng.integers(-3, 6)
    points[rng.integers(len(points))] = np.nan
    lsfm.write_landmarks(path, points)
    np.testing.assert_allclose(lsfm.read_landmarks(path), points, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize(("suffix", "width"), WRITTEN)
def test_a_file_cut_anywhere_is_read_or_refused_but_never_crashes(tmp_path, suffix, width):
    content = landmark_bytes(POINTS[:, :width], suffix)
    for end in range(0, len(content), 3):
        (tmp_path / f"a{suffix}").write_bytes(content[:end])
        try:
            assert len(lsfm.read_landmarks(tmp_path / f"a{suffix}")) <= 3
        except lsfm.ReadError as error:
            assert f"a{suffix}" in str(error)


def test_a_skipped_first_point_is_no_title(tmp_path):
    (tmp_path / "a.txt").write_text("None None None\n1 2 3\n")
    np.testing.assert_array_equal(
        lsfm.read_landmarks(tmp_path / "a.txt"), [[np.nan] * 3, [1, 2, 3]]
    )


def test_several_points_at_the_origin_were_skipped_but_one_is_a_point(tmp_path):
    for n, value in ((1, 0), (2, np.nan)):
        (tmp_path / "a.txt").write_text("1 2 3\n" + "0 0 0\n" * n)
        np.testing.assert_array_equal(lsfm.read_landmarks(tmp_path / "a.txt")[1:], value)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.pts", "version: 1\nn_points: 3\n{\n1 2\n3 4\n", "promises 3 points and holds 2"),
        ("a.tem", "3\n1 2\n3 4\n", "promises 3 points and holds 2"),
        ("a.tps", "LM=3\n1 2\n3 4\nID=x", "x promises 3 points and holds 2"),
        ("a.tps", "LM=1\n1 2\nLM=1\n3 4\n", "2 specimens"),
        ("a.fcsv", "# CoordinateSystem = 2\n1,2,3,4\n", "not LPS or RAS"),
    ],
)
def test_counts_and_frames_that_do_not_hold_are_refused(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(lsfm.ReadError, match=f"{name}.*{cause}"):
        lsfm.read_landmarks(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("nose", "no rows"),
        ("1 2 3\n4 x 6\n7 8 9", "line 2"),
        ("1 2 3\n4 5\n7 8 9", "line 2"),
        ("1.5 2 3 4 5\n" * 3, "5 columns"),
    ],
)
def test_unclear_tables_are_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(lsfm.ReadError, match=cause):
        lsfm.read_landmarks(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("bunny_v2.ljson", 5, [-0.08719, 0.11441, 0.04449]),
        ("bunny_v3.ljson", 5, [-0.08719, 0.11441, 0.04449]),
        ("scalismo_landmarks.csv", 4, [1, 0, 0]),
        ("scalismo_landmarks.json", 2, [1, 2, 3]),
        ("james.ljson", 68, [-101.236, 13.975, -47.174]),
        ("lenna.ljson", 68, [200.534, 268.621]),
        ("takeo.pts", 68, [31.310, 98.612]),
        ("dlib7.tem", 7, [244.5, 418.25]),
    ],
)
def test_files_from_other_tools(shared, name, count, first):
    points = lsfm.read_landmarks(shared / "data/formats" / name)
    assert len(points) == count
    np.testing.assert_allclose(points[0], first, atol=1e-3)
