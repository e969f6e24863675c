"""willrun for torch.compile. Unlike `willrun` itself, importing this imports torch."""

from willrun.torch._backend import FallbackWarning, RuleWarning, backend
from willrun.torch._report import Declined, GraphRecord, Report, clear_report, report

__all__ = [
    "Declined",
    "FallbackWarning",
    "GraphRecord",
    "Report",
    "RuleWarning",
    "backend",
    "clear_report",
    "report",
]
