"""Users' values in messages, warnings that point at the user's line, and progress."""

import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

_MOST_LISTED = 5

_recorded_warnings: ContextVar[list[Warning] | None] = ContextVar("recorded_warnings", default=None)


def shortened(value: object) -> str:
    """A value for a message, with control characters escaped."""
    text = repr(value)
    return text if len(text) <= 50 else text[:47] + "..."


def listed(values: Sequence[object]) -> str:
    rest = len(values) - _MOST_LISTED
    return ", ".join(map(shortened, values[:_MOST_LISTED])) + (f" and {rest:,} more" if rest > 0 else "")


@contextmanager
def record_warnings() -> Iterator[list[Warning]]:
    """Collects what `warn` issues in this context. `warnings.catch_warnings` would affect every thread."""
    recorded: list[Warning] = []
    token = _recorded_warnings.set(recorded)
    try:
        yield recorded
    finally:
        _recorded_warnings.reset(token)


def is_recording_warnings() -> bool:
    return _recorded_warnings.get() is not None


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    recorded = _recorded_warnings.get()
    if recorded is not None:
        recorded.append(category(message))
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("synoro", "sklearn"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def printable(value: object) -> str:
    """A value as text that cannot control a terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in str(value))


class Ticker:
    """Writes a line to standard error, about once a second at most."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.started = self.due = time.monotonic()

    def write(self, text: str, now: bool = False) -> None:
        if now or time.monotonic() >= self.due:
            self.due = time.monotonic() + 1
            print(f"[{self.name} {time.monotonic() - self.started:.1f} s] {text}", file=sys.stderr, flush=True)
