"""What to do about a scan that failed or was pruned. Backticks mark what is to be typed."""

import re

CORRECT = "If the landmarks are astray, correct them and give them with `--landmarks DIR`."

# The first pattern that a reason matches gives the advice.
FOR_FAILED = (
    (r"several landmark files", "Keep one landmark file for this scan, and move the others away."),
    (
        r"^cannot read|2D points|NaN|no surface",
        "Check that the file opens in another program, and export or copy it again.",
    ),
    (
        r"no face was found|gave no points",
        "If the picture shows a face, place its landmarks by hand and give them with "
        "`--landmarks DIR`. If not, move the file out of the folder.",
    ),
    (
        r"stopped after|^its worker|out of memory",
        "Try fewer workers, with `-j N`, or a longer `--timeout`. If the scan is very large, crop "
        "or decimate it.",
    ),
    (r"lies on the scan|misses the scan", f"{CORRECT} If much is missing, scan again."),
    (r"^registration failed", f"{CORRECT} If not, trim hair, hands or clothing from the scan."),
    (
        r"landmark",
        "Check that the given landmarks are in the scan's frame and unit, and in the template's "
        "order.",
    ),
    (r"^(Permission|OS|FileNotFound)Error|was edited", "See to the file that the reason names."),
    (r"", "Call the pipeline's steps on this one scan in Python to see where it stops."),
)
FOR_PRUNED = (
    (r"on request", "Nothing. To have it back, take it out of `--drop`."),
    (r"", f"{CORRECT} If the scan is sound and only unusual, keep it with `--keep ID`."),
)


def advice(status: str, reason: str) -> str:
    """Return the next thing to try for a scan with this status and reason."""
    table = FOR_PRUNED if status == "pruned" else FOR_FAILED
    return next(text for pattern, text in table if re.search(pattern, reason))
