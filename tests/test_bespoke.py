import numpy as np
import openpyxl
import pytest
from helpers import registered_faces

import lsfm
from lsfm.cli import main
from lsfm.geometry.procrustes import centroid_size

FACTS = {"007": {"age": 6.5, "sex": "male"}, "site/B": {"sex": "female"}}


def facts_by_scan(path):
    table = lsfm.read_metadata(path)
    return {id: table.rows[table.key_of(id)] for id in FACTS}


@pytest.mark.parametrize(
    "text",
    [
        "id,age,sex\n007,6.5,male\nsite/B,,female\n",
        "\ufeffClinic, 2026;;\r\n;;\r\nID;Age ;Gender\r\n7;6,5;M\r\n;;\r\nb.OBJ;NA;Female \r\n",
        "sex\tfile name\tage\nm\t007.ply\t6.50\nF\tsite\\B.obj\n",
    ],
)
def test_tables_as_people_save_them_give_the_same_facts(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert facts_by_scan(tmp_path / "t.csv") == FACTS


def test_a_workbook_gives_them_too(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Clinic"], [], ["ID", "Age", "Sex"], [7, 6.5, "M"], ["B", None, "f"]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert facts_by_scan(tmp_path / "t.xlsx") == FACTS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,age\na,3", "column id"),
        ("id,age\na,3\na,4", "row 3.*again"),
        ("id,age\na,6 months", "6 months"),
        ("id,age\na,6,5", "more cells"),
    ],
)
def test_unclear_tables_name_the_cause(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(lsfm.ReadError, match=cause):
        lsfm.read_metadata(tmp_path / "t.csv")


def test_the_papers_groups_save_sample_and_classify(rng, tmp_path, caplog):
    def people(n, ages, ethnicity):
        return [
            face.replace(metadata={"ethnicity": ethnicity, "age": ages[0]})
            for face in registered_faces(n, rng, ages)
        ]

    children, adults = people(15, (2, 6), "white"), people(25, (20, 45), "White")
    meshes = children[:10] + adults[:20] + people(2, (60, 70), "Black")
    lsfm.BespokeBuilder(builder=lsfm.PCABuilder(12)).build(meshes).save(tmp_path / "m.h5")
    model = lsfm.load_model(tmp_path / "m.h5")
    assert "too small to model: Black (2)" in caplog.text and model.n_samples == 32
    assert model.weights == pytest.approx({"White-under7": 1 / 3, "White-18to50": 2 / 3})
    np.testing.assert_allclose(
        model.groups["White-under7"].variances,
        lsfm.PCABuilder(9).build(children[:10]).variances,
        rtol=1e-4,
    )
    for group, unseen in (("White-under7", children[10:]), ("White-18to50", adults[20:])):
        assert all(model.probabilities(face)[group] > 0.9 for face in unseen)
    is_child = [
        (face.metadata["group"] == "White-under7", centroid_size(face.vertices) < 56)
        for face in model.sample(60, seed=0)
    ]
    assert all(named == small for named, small in is_child) and 10 < np.sum(is_child) / 2 < 30


def test_the_command_groups_by_a_table_and_names_what_does_not_match(rng, tmp_path, caplog):
    for index, face in enumerate(registered_faces(11, rng)):
        lsfm.write_mesh(tmp_path / f"in/{index:03d}.ply", face)
    rows = "".join(f"{index},{'MF'[index % 2]}\n" for index in [*range(10), 77])
    (tmp_path / "t.csv").write_text("id,sex\n" + rows)
    arguments = [
        "model",
        tmp_path / "in",
        tmp_path / "out",
        "--metadata",
        tmp_path / "t.csv",
        "--group-by",
        "sex",
        "-j",
        1,
    ]
    assert main([str(argument) for argument in arguments]) == 0
    assert lsfm.load_model(tmp_path / "out/model.h5").weights == {"female": 0.5, "male": 0.5}
    assert "no row in the metadata: 010" in caplog.text and "match no scan: 77" in caplog.text
