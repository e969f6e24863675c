"""willrun for PyTorch programs. Unlike `willrun` itself, importing this imports torch."""

import sys

if sys.platform == "win32":
    raise ImportError("willrun.torch works only on Linux. The rest of willrun works here.")

from willrun.torch._report import (
    Declined,
    FallbackWarning,
    GradientWarning,
    GraphRecord,
    Report,
    RuleWarning,
    UnmatchedRule,
    clear_report,
    report,
)
from willrun.torch._static.direct import Static, static
from willrun.torch._static.runner import Counters
from willrun.torch._wrappers import build_wrappers

__all__ = [
    "Counters",
    "Declined",
    "FallbackWarning",
    "GradientWarning",
    "GraphRecord",
    "Report",
    "RuleWarning",
    "Static",
    "UnmatchedRule",
    "build_wrappers",
    "clear_report",
    "report",
    "static",
]
