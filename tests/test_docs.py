import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import registered_faces

import lsfm

ROOT = Path(__file__).resolve().parents[1]
QUICK = {"README.md"}


def code_of(page):
    """Return a page's Python blocks as one program, each line at its place in the page."""
    text, code = page.read_text("utf-8"), ""
    for block in re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    return code


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[] if page.name in QUICK else pytest.mark.slow)
        for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
        if page.name in QUICK or code_of(page)
    ],
)
def test_the_python_blocks_run(page, scan_folder, rng, tmp_path, monkeypatch):
    """Each page runs as one program, in a folder that holds scans/ and model.h5."""
    lsfm.PCABuilder().build(registered_faces(5, rng)).save(tmp_path / "model.h5")
    shutil.copytree(scan_folder, tmp_path / "scans")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(compile(code_of(page), page, "exec"), names)
    assert set(names) != {"__builtins__"}, "no block was found"


def test_the_citation_names_this_version():
    assert f"\nversion: {lsfm.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


@pytest.mark.slow
def test_the_site_builds_without_warnings_and_has_every_public_name(tmp_path):
    pytest.importorskip("mkdocs")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    documented = re.findall(
        r'<h3 id="lsfm\.[\w.]*\.(\w+)"', (tmp_path / "api.html").read_text("utf-8")
    )
    assert set(lsfm.__all__) <= set(documented)
