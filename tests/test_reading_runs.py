"""A run folder as the input of another job."""

import csv

import numpy as np
import pytest
from runs import Stretch, write_blobs

import lsfm
from lsfm.cli import main


@pytest.fixture
def run(tmp_path):
    """Four shapes in centimetres, of which one is in a subfolder, and a broken file."""
    scans = write_blobs(tmp_path / "scans", range(3))
    write_blobs(scans / "site", [3])
    (scans / "broken.ply").write_text("ply")
    (tmp_path / "t.csv").write_text("id,age\n" + "".join(f"s{i},{20 + i}\n" for i in range(4)))
    options = {"workdir": tmp_path / "run", "metadata": tmp_path / "t.csv", "unit": "cm"}
    lsfm.Pipeline([Stretch(), lsfm.PCABuilder()], n_jobs=1, **options).fit(scans)
    return tmp_path / "run"


def test_a_model_of_a_run_has_its_unit_and_metadata(run, tmp_path):
    assert main(["model", str(run), str(tmp_path / "again"), "--in-process"]) == 0
    first, again = (lsfm.load_model(path / "model.h5") for path in (run, tmp_path / "again"))
    assert again.unit == "mm"
    np.testing.assert_allclose(again.variances, first.variances, rtol=1e-4)
    with (tmp_path / "again/scans.csv").open(encoding="utf-8") as file:
        assert [float(row["age"]) for row in csv.DictReader(file)] == [20, 21, 22, 23]
    assert main(["model", str(run / "registered"), str(run)]) == 1


def test_a_failed_scan_has_a_row_of_measurements(run):
    model = lsfm.load_model(run / "model.h5")
    rows = list(lsfm.measure(model, run))
    assert [row["status"] for row in rows] == ["ok"] * 4 + ["failed"]
    assert rows[-1]["id"] == "broken" and "cannot read" in rows[-1]["reason"]
    assert [row["id"] for row in lsfm.measure(model, run / "registered/site")] == ["site/s3"]


def test_a_rerun_sees_changed_facts_about_unchanged_meshes(run, tmp_path):
    pipeline = lsfm.Pipeline([Stretch()], n_jobs=1, workdir=tmp_path / "next")
    for age in (20, 70):
        (tmp_path / "more.csv").write_text(f"id,age\ns0,{age}\n")
        first, *_ = pipeline.transform(lsfm.read_registered(run, tmp_path / "more.csv"))
        assert first.metadata["age"] == age
