"""Warnings for answers that are true in an `if` although the build will not run.

Callers may rely on that truth, so it stays. This module is imported only when it is needed.
"""

from __future__ import annotations

import sys

_shown: set[tuple[str, int]] = set()


def is_passing(verdict: str, strict: bool = False) -> bool:
    """The rule of a report's `ok`."""
    return verdict == "runs" or (verdict == "jit" and not strict)


def warn_of_truth(message: str) -> None:
    """For `__bool__`: warns at the line that asked, and raises nothing even under -W error."""
    import warnings

    frame = sys._getframe(1).f_back
    if frame is None:
        return
    # json, pprint and logging only ask whether a value is empty, but assertTrue means it.
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    if package in sys.stdlib_module_names and package != "unittest":
        return
    try:
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    except RuntimeWarning as warning:
        place = frame.f_code.co_filename, frame.f_lineno
        if place not in _shown:
            _shown.add(place)
            warnings.showwarning(warning, RuntimeWarning, *place)


class Verdict(str):
    """What `runs` returns."""

    __slots__ = ()

    def __bool__(self) -> bool:
        if not is_passing(self):
            warn_of_truth(
                f"willrun.runs() returned {self!r}, which is true, as every verdict is; "
                "call willrun.can_run() to get True or False"
            )
        return True

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        # Whoever loads the pickle may not have willrun.
        return str, (str(self),)
