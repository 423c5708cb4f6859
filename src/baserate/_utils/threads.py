"""Run work that releases the GIL on several cores."""

import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from baserate.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(jobs: int | None) -> int:
    """Resolve `jobs`: None and -1 mean every core that this process may use, -2 all but one."""
    if jobs == 0:
        raise InputError("The number of jobs cannot be 0. Pass 1 or more, or -1 for every core.")
    if jobs is not None and jobs > 0:
        return jobs
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) + 1 + (jobs or -1))


def map_threads(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int | None = None
) -> list[Result]:
    """Apply `work` to each item, in order. No pool outlives the call, so forking stays safe."""
    pending = list(items)
    threads = min(len(pending), thread_count(jobs))
    if threads <= 1:
        return [work(item) for item in pending]
    with ThreadPoolExecutor(threads, initializer=_inherited_config()) as pool:
        return list(pool.map(work, pending))


def _inherited_config() -> Callable[[], None] | None:
    """Carry scikit-learn's configuration, which it keeps for each thread, over to a worker."""
    sklearn = sys.modules.get("sklearn")
    return None if sklearn is None else partial(sklearn.set_config, **sklearn.get_config())
