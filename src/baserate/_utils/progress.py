"""Long work announces its steps here. Nothing is shown unless a caller is listening."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Advance = Callable[[int], None]
Listener = Callable[[str, int | None], AbstractContextManager[Advance]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the tasks that start inside this block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def task(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Announce a piece of work. The value is a function to call with each amount done."""
    listener = _listener.get()
    return listener(description, total) if listener else nullcontext(lambda done: None)


def track(items: Collection[Item], description: str) -> Iterator[Item]:
    """Iterate over `items` as one task."""
    with task(description, len(items)) as advance:
        for item in items:
            yield item
            advance(1)
