"""All registration methods and all peers, side by side.

python benchmarks/registration.py WORK --menpo-python PATH

PATH is the Python of an environment with menpo3d; ../shared/tools/peers.py has the recipe. The
peers' meshes are kept in WORK, since they take an hour. Their times are measured anew in each run.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import (
    KINDS,
    LSFM,
    SHARED,
    TOOLS,
    cohort_tool,
    last_json,
    make_cohort,
    per_added_scan,
    print_table,
    run,
)

import lsfm
from lsfm.options import METHODS
from lsfm.scheme import INNER

ERRORS = ("correspondence_mm", "surface_mm", "folded_percent")
TIMED_SCANS = 42


def given(cohort):
    """Return the options that give lsfm what the peers get: the template and 43 landmarks."""
    for path in [*(cohort / "placed").iterdir(), cohort / "template.txt"]:
        lsfm.write_landmarks(cohort / "inner" / path.relative_to(cohort), np.loadtxt(path)[INNER])
    inner = cohort / "inner"
    return [
        "--template",
        cohort / "template.ply",
        "--template-landmarks",
        inner / "template.txt",
        "--landmarks",
        inner / "placed",
    ]


def with_small_template(cohort, folder):
    """Return a copy of a cohort with MeshMonk's own template, whose landmarks lsfm detects."""
    if not folder.exists():
        shutil.copytree(cohort, folder)
        template = lsfm.Landmarker()(lsfm.read_mesh(SHARED / "data/real/meshmonk/Template.obj"))
        lsfm.write_mesh(folder / "template.ply", template)
        lsfm.write_landmarks(folder / "template.txt", template.landmarks)
    return folder


def time_peer(python, peer, cohort, n):
    with tempfile.TemporaryDirectory() as out:
        result = run(python, TOOLS / "peers.py", peer, cohort, out, "-n", n)
    return last_json(result)["seconds_per_scan"], result.peak_mb


def errors(cohorts, folders):
    scores = [last_json(cohort_tool("score", cohorts[k], folders[k], "--direct")) for k in KINDS]
    cells = [
        " / ".join(f"{s[name]:.{2 if name == ERRORS[0] else 3}f}" for s in scores)
        for name in ERRORS
    ]
    return [*cells, sum(score["scans"] for score in scores)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--menpo-python", required=True)
    parser.add_argument("-n", type=int, default=6, help="scans of each kind")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--timed", type=int, default=1, help="scans on which each peer is timed")
    options = parser.parse_args()
    work, rows, seconds = options.work, [], {}
    cohorts = {k: make_cohort(work / k, options.n, options.seed, "--kind", k) for k in KINDS}
    many = make_cohort(work / "many", TIMED_SCANS, options.seed)

    for method in METHODS:
        folders = {kind: work / f"{method}_{kind}" for kind in KINDS}
        for kind, out in folders.items():
            run(
                *LSFM,
                "register",
                cohorts[kind] / "scans",
                out,
                "--method",
                method,
                *given(cohorts[kind]),
            )
        timed = many if method in ("nicp", "uv-tps") else cohorts["clean"]
        seconds[method], whole = per_added_scan(
            "register", timed / "scans", work / "out", "--method", method, "-j", 1, *given(timed)
        )
        registered = {kind: out / "registered" for kind, out in folders.items()}
        rows.append(
            [
                f"lsfm `{method}`",
                f"{seconds[method]:.2f}",
                f"{whole.peak_mb:.0f}",
                *errors(cohorts, registered),
            ]
        )

    for peer in ("menpo3d", "trimesh", "meshmonk"):
        python = options.menpo_python if peer == "menpo3d" else sys.executable
        folders = {kind: work / f"{peer}_{kind}" for kind in KINDS}
        for kind, out in folders.items():
            if not out.exists():
                run(python, TOOLS / "peers.py", peer, cohorts[kind], out)
        seconds[peer], peak_mb = time_peer(python, peer, cohorts["clean"], options.timed)
        rows.append([peer, f"{seconds[peer]:.0f}", f"{peak_mb:.0f}", *errors(cohorts, folders)])
    print_table(
        [
            "method",
            "s per scan",
            "peak MB",
            "correspondence, mm",
            "surface, mm",
            "folded, %",
            "scans registered",
        ],
        rows,
    )

    small = with_small_template(many, work / "small")
    ours = per_added_scan("register", small / "scans", work / "out", "-j", 1, *given(small))[0]
    job = per_added_scan("build", many / "scans", work / "out", "-j", 1)[0]
    pairs = [
        ("`nicp` against menpo3d", seconds["nicp"], seconds["menpo3d"]),
        ("`amberg` against menpo3d", seconds["amberg"], seconds["menpo3d"]),
        (
            "`nicp` against MeshMonk, on its 7,160 vertices",
            ours,
            time_peer(sys.executable, "meshmonk", small, options.timed)[0],
        ),
        ("all of `lsfm build` against menpo3d's registration", job, seconds["menpo3d"]),
    ]
    print_table(
        ["", "lsfm, s", "peer, s", "times as fast"],
        [[name, f"{a:.2f}", f"{b:.1f}", f"{b / a:.0f}"] for name, a, b in pairs],
    )


if __name__ == "__main__":
    main()
