"""Polars' threads do not survive a fork, so a forked child that uses them would hang."""

import os

from baserate.errors import InputError

_first_user: int | None = None


def is_forked() -> bool:
    """Say whether this process was forked from one in which we had used Polars."""
    return _first_user not in (None, os.getpid())


def require_unforked(work: str) -> None:
    """Note that this process uses Polars, and refuse if it cannot."""
    global _first_user
    _first_user = _first_user or os.getpid()
    if is_forked():
        raise InputError(
            f"{work} needs Polars, which would hang in this process: it was forked from one that "
            'had used Polars. Start workers with multiprocessing.get_context("spawn"), or decide '
            "plain values with model.scorer(), which works after a fork."
        )
