"""Rebuild lsfm/report/assets/three.min.js: the parts of three.js that the viewer uses.

    python scripts/bundle_three.py

Needs Node.js with npm. The same versions give the same bytes.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

THREE, ESBUILD = "0.188.0", "0.28.2"
ASSETS = Path(__file__).resolve().parents[1] / "lsfm/report/assets"
ENTRY = """
export {
  AmbientLight, BufferAttribute, BufferGeometry, ColorManagement, DirectionalLight, DoubleSide,
  LinearSRGBColorSpace, Mesh, MeshPhongMaterial, PerspectiveCamera, Points,
  PointsMaterial, Scene, WebGLRenderer,
} from "three";
export { OrbitControls } from "three/addons/controls/OrbitControls.js";
export { PLYExporter } from "three/addons/exporters/PLYExporter.js";
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "package.json").write_text("{}")
        (folder / "entry.js").write_text(ENTRY)
        install = ["npm", "install", "--ignore-scripts", f"three@{THREE}", f"esbuild@{ESBUILD}"]
        subprocess.run(install, cwd=folder, check=True)
        licence = shutil.copy(folder / "node_modules/three/LICENSE", ASSETS / "three.LICENSE")
        options = [
            "--bundle",
            "--minify",
            "--global-name=THREE",
            "--legal-comments=none",
            # Every page is a copy of the library, so the licence goes with it.
            f"--banner:js=/*! three.js {THREE}\n\n{Path(licence).read_text('utf-8')}*/",
            f"--outfile={ASSETS / 'three.min.js'}",
        ]
        subprocess.run(
            ["npx", "--no", "--", "esbuild", "entry.js", *options], cwd=folder, check=True
        )


if __name__ == "__main__":
    main()
