import ast
import subprocess
import sys
from pathlib import Path

import lsfm

# Each may import only those before it; docs/architecture.md says what they are.
LAYERS = [
    "errors", "options", "display", "jit", "scheme", "step", "mesh", "geometry", "template",
    "units", "io", "cache", "render", "simulate", "deform", "landmark", "register", "model", "fit",
    "photo", "analysis", "exchange", "report", "figures", "pipeline", "jobs", "cli",
]  # fmt: skip


def test_imports_point_one_way():
    package = Path(lsfm.__file__).parent
    for path in package.rglob("[!_]*.py"):
        layer = LAYERS.index(path.relative_to(package).parts[0].removesuffix(".py"))
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("lsfm."):
                assert LAYERS.index(node.module.split(".")[1]) <= layer, (
                    f"{path} imports {node.module}"
                )


def test_the_command_starts_without_numpy():
    code = "import sys, lsfm.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_every_public_name_has_a_docstring():
    assert all(getattr(lsfm, name).__doc__ for name in lsfm.__all__)
