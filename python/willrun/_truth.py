"""Warnings for answers that are true in an `if` although the build will not run.

Callers may rely on that truth, so it stays. This module is imported only when it is needed.
"""

from __future__ import annotations

import sys
from types import FrameType

_shown: set[tuple[str, int]] = set()


def is_passing(verdict: str, strict: bool = False) -> bool:
    """The rule of a report's `ok`."""
    return verdict == "runs" or (verdict == "jit" and not strict)


def warn_of_truth(message: str) -> None:
    """Warns at the line that called its caller, and raises nothing even under -W error."""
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


def is_result_tested(caller: FrameType | None) -> bool:
    """Whether the call that `caller` is making stands in a condition.

    A subclass of str could warn from `__bool__`, but yaml.safe_dump and marshal would refuse it.
    """
    import dis

    if caller is None:
        return False
    for each in dis.get_instructions(caller.f_code):
        if each.offset > caller.f_lasti and each.opname not in ("EXTENDED_ARG", "COPY"):
            return any(
                word in each.opname for word in ("TO_BOOL", "UNARY_NOT", "IF_TRUE", "IF_FALSE")
            )
    return False
