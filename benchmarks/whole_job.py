"""`lsfm build` on scans in any pose with no landmarks given, and what start-up and size cost.

python benchmarks/whole_job.py WORK
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from common import LSFM, cohort_tool, last_json, make_cohort, per_added_scan, print_table, run

SET_UP = """
import sys, time, lsfm
scan = lsfm.Landmarker()(lsfm.read_meshes(sys.argv[1] + "/scans")[0])
lsfm.NICP("low")(scan)
step, times = lsfm.NICP(sys.argv[1] + "/template.ply"), [time.perf_counter()]
for _ in range(2):
    step(scan)
    times.append(time.perf_counter())
print(2 * times[1] - times[0] - times[2])
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("-n", type=int, default=24)
    parser.add_argument("--seed", type=int, default=200)
    options = parser.parse_args()
    work, out, rows = options.work, options.work / "out", []
    plain = make_cohort(work / "pose_plain", options.n, options.seed, "--any-pose", "--no-colour")
    coloured = make_cohort(work / "pose_clean", options.n, options.seed, "--any-pose")
    for name, cohort, more in [
        ("with colour", coloured, []),
        ("without colour", plain, []),
        (
            "with colour, on the cohort's smaller face as template",
            coloured,
            ["--template", coloured / "template.ply"],
        ),
    ]:
        seconds, whole = per_added_scan("build", cohort / "scans", out, "-j", 1, *more)
        score = last_json(cohort_tool("score", cohort, out / "registered"))
        figures = [
            score[key] for key in ("scans", "correspondence_mm", "surface_mm", "folded_percent")
        ]
        rows.append([name, f"{seconds:.2f}", f"{whole.peak_mb:.0f}", *figures])
    print_table(
        [
            "scans",
            "s per scan",
            "peak MB",
            "registered",
            "correspondence, mm",
            "surface, mm",
            "folded, %",
        ],
        rows,
    )

    dense = make_cohort(work / "dense", 5, options.seed, "--vertices", 600_000)
    seconds, whole = per_added_scan("build", dense / "scans", out, "-j", 1)
    rows = [["each scan of 600,000 vertices", f"{seconds:.1f} s, {whole.peak_mb:.0f} MB"]]
    with tempfile.TemporaryDirectory() as cache:
        set_up = float(run(sys.executable, "-c", SET_UP, coloured, LSFM_CACHE=cache).output)
        rows.append(["set-up for a new template of 53,000 vertices", f"{set_up:.1f} s"])
    with tempfile.TemporaryDirectory() as cache:
        for name in ("on first use, compiling included", "later"):
            shutil.rmtree(out)
            demo = run(*LSFM, "demo", out, LSFM_CACHE=cache, NUMBA_CACHE_DIR=cache)
            rows.append([f"`lsfm demo` {name}", f"{demo.seconds:.0f} s"])
    rows.append(["`lsfm --help`", f"{run(*LSFM, '--help').seconds:.2f} s"])
    print_table(["", "cost"], rows)


if __name__ == "__main__":
    main()
