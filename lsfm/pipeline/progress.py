"""The progress bar."""

import sys
import threading
from collections.abc import Iterator
from typing import TypeVar

Item = TypeVar("Item")


def with_bar(items: Iterator[Item], total: int | None, wanted: bool | None) -> Iterator[Item]:
    """Count items on a bar: if `wanted`, or by default in a terminal or a notebook."""
    if wanted is None:
        wanted = sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel.")
    if not wanted:
        return items
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # no thread, since workers may be forked

    # tqdm's own lock is shared with forked processes, and stays held if drawing is cut off by
    # Ctrl-C or a full disk. Every later bar would then wait for ever.
    Bar.set_lock(threading.RLock())
    return iter(Bar(items, total=total, unit="scan", smoothing=0.05, miniters=1))
