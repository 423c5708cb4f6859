"""Refuse to collect what would not fit."""

import os
from pathlib import Path

from baserate.errors import InputError
from baserate.tables.engines.operations import Rows, collect

_WORKING_COPIES = 4
_ROWS_GLANCED = 1_000
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def machine_bytes() -> float:
    """The memory of this machine, or of its container. Infinite where the system does not say."""
    if not hasattr(os, "sysconf"):
        return float("inf")
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min(physical, int(limit)) if limit.isdigit() else physical


def require_room(rows: Rows, count: int, what: str, way_out: str) -> None:
    """Stop before collecting `count` rows like these, if working on them would fill the memory."""
    if count * len(rows.columns) * 1_000 < (room := machine_bytes()):
        return
    glance = collect(rows.head(_ROWS_GLANCED))
    needed = _WORKING_COPIES * count * glance.estimated_size() / max(glance.height, 1)
    if needed > room:
        raise InputError(
            f"{what} must fit in memory. That is {count:,} rows, which need about "
            f"{needed / 2**30:,.3g} GiB, and this machine has {room / 2**30:,.3g} GiB. {way_out}"
        )
