"""Reading meshes' metadata as groups, whatever the case and spacing of names and values."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lsfm.errors import CohortError, warn_naming

Facts = Mapping[str, Any]
Grouping = str | Sequence[str] | Callable[[Facts], Any]
AGE_BANDS, AGE_LIMITS = ("under7", "7to18", "18to50", "over50"), (7, 18, 50)


def fact(facts: Facts, column: str) -> Any:
    """Return the value in a column; None if it is absent, blank or NaN."""
    value = next((v for name, v in facts.items() if label(name) == label(column)), None)
    return None if value is None or label(value) in ("", "nan") else value


def spelling(value: Any) -> str:
    """Return a value as text; 7 and 7.0 are written alike."""
    return f"{value:.15g}" if isinstance(value, float | np.floating) else str(value).strip()


def label(value: Any) -> str:
    """Return the text by which values are compared; 01 is 1, as a spreadsheet would have it."""
    text = spelling(value).casefold()
    return text.lstrip("0") or "0" if text.isdecimal() else text


def number(value: Any) -> float:
    """Return a value as a finite number, or else NaN."""
    try:
        return float(value) if np.isfinite(float(value)) else np.nan
    except (TypeError, ValueError):
        return np.nan


def age_band(facts: Facts) -> str | None:
    """Return the band of Booth et al. for an ``age`` in years, or None if there is none."""
    age = number(fact(facts, "age"))
    return None if np.isnan(age) else AGE_BANDS[int(np.searchsorted(AGE_LIMITS, age, "right"))]


def paper_group(facts: Facts) -> str | None:
    """Return the group of Booth et al. for an ``ethnicity`` and ``age``, or None if it has none."""
    ethnicity = label(fact(facts, "ethnicity")).capitalize()
    if ethnicity == "White" and (band := age_band(facts)):
        return f"White-{band}"
    return ethnicity if ethnicity in ("Black", "Chinese") else None


def group_names(rows: Sequence[Facts], by: Grouping | None) -> list[str | None]:
    """Return each row's group by columns or a function; by default, the paper's groups."""
    by = by or paper_group
    if callable(by):
        return [None if (name := by(facts)) is None else str(name) for facts in rows]
    spellings: dict[str, str] = {}  # White and white are one group
    names: list[str | None] = []
    for facts in rows:
        values = [fact(facts, column) for column in ([by] if isinstance(by, str) else by)]
        name = "-".join(map(spelling, values))
        names.append(None if None in values else spellings.setdefault(name.casefold(), name))
    return names


def require_columns(rows: Sequence[Facts], columns: Sequence[str]) -> None:
    """Raise unless each column has a value in some row."""
    for column in columns:
        if all(fact(facts, column) is None for facts in rows):
            known = ", ".join(sorted({str(name) for facts in rows for name in facts}))
            found = f"the metadata has the columns {known}" if known else "there is no metadata"
            raise CohortError(f"no mesh has a value for {column}; {found}")


def warn_of(ids: Sequence[str], what: str) -> None:
    """Name the first few meshes, if there are any, of which `what` is true."""
    warn_naming(ids, f"meshes {what}")
