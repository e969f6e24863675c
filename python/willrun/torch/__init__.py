"""willrun for PyTorch programs. Unlike `willrun` itself, importing this imports torch."""

from typing import TYPE_CHECKING, Any

from willrun.torch._report import (
    Declined,
    FallbackWarning,
    GraphRecord,
    Report,
    RuleWarning,
    clear_report,
    report,
)
from willrun.torch._static.backend import static_backend
from willrun.torch._static.direct import Static, static
from willrun.torch._wrappers import build_wrappers

if TYPE_CHECKING:
    from willrun.torch._backend import backend

__all__ = [
    "Declined",
    "FallbackWarning",
    "GraphRecord",
    "Report",
    "RuleWarning",
    "Static",
    "backend",
    "build_wrappers",
    "clear_report",
    "report",
    "static",
    "static_backend",
]


def __getattr__(name: str) -> Any:
    """The router imports Dynamo, which takes longer than all that `static` does."""
    if name != "backend":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from willrun.torch._backend import backend

    return backend
