"""The machine that a call is about. This one is discovered once, on first use."""

from __future__ import annotations

import _thread
import os
import sys

from willrun._core import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import TypeAlias

    Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
    On: TypeAlias = Path | Iterable[Path] | None

_here: Session | None = None
_lock = _thread.allocate_lock()


def _unlock_in_child() -> None:
    # A thread that was discovering does not come along, and would never let go.
    global _lock
    _lock = _thread.allocate_lock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_unlock_in_child)


def encoded(paths: On) -> list[bytes]:
    if paths is None:
        return []
    if isinstance(paths, (str, bytes, os.PathLike)):
        return [os.fsencode(paths)]
    return [os.fsencode(path) for path in paths]


def session(on: On) -> Session:
    global _here
    if names := encoded(on):
        return Session(names)
    with _lock:
        if _here is None:
            _here = Session([])
        return _here


def refresh(*, memory_only: bool = False) -> None:
    """Looks at this machine again, as after a visibility variable has changed.

    With `memory_only`, only free memory is read again, which is far cheaper.
    """
    global _here
    with _lock:
        _here = _here.with_fresh_memory() if memory_only and _here is not None else None
