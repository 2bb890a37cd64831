import re
import shutil

import pytest


@pytest.mark.parametrize("page", ["README.md", "docs/building.md", "docs/models.md"])
def test_the_python_examples_run(page, request, scan_folder, tmp_path, monkeypatch):
    text = (request.config.rootpath / page).read_text("utf-8")
    shutil.copytree(scan_folder, tmp_path / "scans")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
    assert names["coefficients"].shape == (names["model"].n_components,)
