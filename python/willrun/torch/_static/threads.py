"""Tells whether a change can only have been this thread's doing."""

from __future__ import annotations

import sys
import threading
import time


class OtherThreads:
    def __init__(self) -> None:
        self._before = _progress()

    def have_run(self) -> bool:
        return _progress() != self._before


def _progress() -> tuple[dict[int, object], dict[int, int | None]]:
    """A loop may be back where it was, and some kernels count CPU time coarsely, so both count."""
    own = threading.get_ident()
    frames = sys._current_frames()
    del frames[own]  # it holds this very variable, and the cycle would keep the model's tensors
    return (
        {ident: (id(frame), frame.f_lasti) for ident, frame in frames.items()},
        {
            each.native_id: _cpu_time(each.native_id)
            for each in threading.enumerate()
            if each.ident != own and each.native_id
        },
    )


def _cpu_time(native_id: int) -> int | None:
    try:
        # Linux's clock for a thread. pthread_getcpuclockid may crash on one that has just ended.
        return time.clock_gettime_ns((~native_id << 3) | 6)
    except OSError:
        return None
