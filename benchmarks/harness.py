"""Timing and table printing that the benchmarks share."""

import os
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence


def seconds(work: Callable[[], object], repeats: int = 5, budget: float = 2.0) -> float:
    """The best wall time of up to `repeats` calls, stopping once `budget` seconds are spent."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def run_process(command: Sequence[object]) -> tuple[float, float]:
    """Run a fresh process, and return its wall seconds and its peak memory in GiB (Linux)."""
    began = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), process.args)
    return time.perf_counter() - began, usage.ru_maxrss / 2**20


def duration(elapsed: float) -> str:
    return f"{elapsed:.3g} s" if elapsed >= 1 else f"{1000 * elapsed:.3g} ms"


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print(_line(headers), "|" + "---|" * len(headers), sep="\n")
    for row in rows:
        print(_line(row), flush=True)
    print()


def _line(cells: Sequence[object]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"
