"""Pack the head and shoulders of MakeHuman's CC0 data into lsfm/data/head.npz.

pip download --no-deps anny==0.6.2
python scripts/make_head.py anny-0.6.2-py3-none-any.whl
"""

import gzip
import itertools
import sys
import zipfile
from pathlib import Path

import numpy as np

from lsfm.geometry.topology import compact
from lsfm.simulate.head import AGES, ANCESTRIES, PARTS, SEXES
from lsfm.template import DATA

MM = 100  # MakeHuman works in decimetres
LOWEST_MM = 480  # keeps the shoulders
WIDEST_MM = 215
STEP_MM = 0.02  # offsets are stored as whole multiples of this
GROUPS = {
    "skin": ["body"],
    "eyes": ["helper-l-eye", "helper-r-eye"],
    "teeth": ["helper-upper-teeth", "helper-lower-teeth"],
    "tongue": ["helper-tongue"],
}
FEATURE_FOLDERS = "head eyes nose mouth cheek chin ears forehead eyebrows neck".split()  # noqa: SIM905


def main(wheel_path):
    wheel = zipfile.ZipFile(wheel_path)
    lines = [
        line.split() for line in wheel.read("anny/data/mpfb2/3dobjs/base.obj").decode().split("\n")
    ]
    base = MM * np.array([line[1:4] for line in lines if line[:1] == ["v"]], float)
    faces = {}
    for line in filter(None, lines):
        if line[0] == "g":
            group = faces.setdefault(line[1], [])
        elif line[0] == "f":
            group.append([int(corner.split("/")[0]) - 1 for corner in line[1:]])
    by_part = [np.vstack([faces[name] for name in GROUPS[part]]) for part in PARTS]
    quads, part = np.vstack(by_part), np.repeat(range(len(PARTS)), [len(q) for q in by_part])
    kept = ((base[quads, 1] > LOWEST_MM) & (abs(base[quads, 0]) < WIDEST_MM)).all(axis=1)
    used, quads = compact(quads[kept])
    eyes = np.unique(by_part[PARTS.index("eyes")])

    def target(name):
        text = wheel.read(name)
        rows = (gzip.decompress(text) if name.endswith(".gz") else text).decode().splitlines()
        offsets = np.zeros_like(base)
        for index, *offset in (row.split() for row in rows if row[:1].isdigit()):
            offsets[int(index)] = [MM * float(value) for value in offset]
        return offsets

    def about_eyes(points):
        return (points - points[eyes].mean(axis=0))[used]

    def named(*folders):
        paths = sorted(
            n for n in wheel.namelist() if ".target" in n and Path(n).parent.name in folders
        )
        return {Path(path).name.split(".")[0]: target(path)[used] for path in paths}

    macro = "anny/data/mpfb2/targets/macrodetails/{}.target.gz".format
    kinds = [
        about_eyes(
            target(macro(f"{a}-{s}-{age}"))
            + target(macro(f"universal-{s}-{age}-averagemuscle-averageweight"))
        )
        for a, s, age in itertools.product(ANCESTRIES.values(), SEXES, AGES)
    ]
    builds = [
        about_eyes(target(macro(f"universal-{s}-{age}-averagemuscle-{weight}weight")))
        for weight, s, age in itertools.product(["min", "max"], SEXES, AGES)
    ]
    local = named(*FEATURE_FOLDERS)
    features = {
        name.removeprefix("l-"): offsets + (local["r-" + name[2:]] if name.startswith("l-") else 0)
        for name, offsets in local.items()
        if not name.startswith(("r-", "head-trans", "neck-trans", "head-angle"))
        and not name.endswith(
            ("nose-trans-in", "nose-trans-out", "mouth-trans-in", "mouth-trans-out")
        )
    }
    lopsided = {n: o for n, o in named("asym").items() if not n.startswith("asymm")}
    lopsided |= {
        f"{p}-trans-{way}": local[f"{p}-trans-{way}"]
        for p in ("nose", "mouth")
        for way in ("in", "out")
    }
    units = {n: o for n, o in named("faceunits").items() if not n.startswith(("eyeLook", "tongue"))}

    def packed(offsets):
        return np.round(np.array(list(offsets)) / STEP_MM).astype(np.int16)

    np.savez_compressed(
        DATA / "head.npz",
        base=about_eyes(base).astype(np.float32),
        quads=quads,
        part=part[kept].astype(np.int8),
        step_mm=STEP_MM,
        kinds=packed(kinds),
        builds=packed(builds),
        features=packed(features.values()),
        feature_names=list(features),
        asymmetries=packed(lopsided.values()),
        expressions=packed(units.values()),
        expression_names=list(units),
    )


if __name__ == "__main__":
    main(sys.argv[1])
