"""One call for each thing that projects otherwise detect by hand. None means unknown."""

from __future__ import annotations

import os
import sys

from willrun import _core
from willrun._records import Device, LeftOut, Machine, Rocm, TorchBuild
from willrun._sessions import session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from willrun._sessions import On, Path


def _amount(name: str, value: float) -> int:
    if not 0 <= value < 2**63:
        raise _core.Error(f"{name} cannot be {value}")
    return int(value)


def _device(vendor: str, index: int, on: On) -> Device | None:
    found = session(on)
    visible = found.visible(vendor)
    return Machine(found.devices()).devices[visible[index]] if 0 <= index < len(visible) else None


def compute_capabilities(on: On = None) -> list[tuple[int, int]]:
    """Those of the visible NVIDIA GPUs, distinct and ascending."""
    return session(on).compute_capabilities()


def highest_compute_capability(on: On = None) -> tuple[int, int] | None:
    return max(compute_capabilities(on), default=None)


def gfx_target(index: int = 0, on: On = None) -> str | None:
    """That of HIP's device `index`, as HIP will report it, and so after any override."""
    device = _device("amd", index, on)
    return None if device is None else device.visibility.arch or device.arch


def warp_size(index: int = 0, on: On = None, *, vendor: str | None = None) -> int | None:
    """That of a runtime's device `index`: of the cards' vendor, and among several of AMD."""
    if vendor is None:
        found = session(on)
        devices = Machine(found.devices()).devices
        vendors = [devices[each].vendor for each in found.visible(None)]
        vendor = "amd" if "amd" in vendors or not vendors else vendors[0]
    device = _device(vendor, index, on)
    return None if device is None else device.warp_size


def intel_codename(index: int = 0, on: On = None) -> str | None:
    """That of Level Zero's device `index`: "bmg", "dg2", "lnl"."""
    device = _device("intel", index, on)
    return None if device is None else device.arch


def intel_generation_at_least(generation: str, index: int = 0, on: On = None) -> bool | None:
    """Whether Level Zero's device `index` is, say, "Xe2" or later."""
    found = session(on)
    visible = found.visible("intel")
    device = visible[index] if 0 <= index < len(visible) else None
    return found.meets(device, f">={generation}") and device is not None


def has(feature: str, on: On = None) -> bool | None:
    """Whether every visible card, or else the iGPU, has a feature such as "bf16"."""
    return session(on).all_have(feature)


def has_int8_mma(on: On = None) -> bool | None:
    return has("int8_mma", on)


def has_flash_attention(on: On = None) -> bool | None:
    return has("flash_attention", on)


def _verdict(targets: str | Iterable[str], on: On) -> str:
    return session(on).runs(targets if isinstance(targets, str) else ";".join(targets))


def runs(targets: str | Iterable[str], on: On = None) -> str:
    """The verdict for code built for `targets`: "8.0;9.0+PTX", "sm_80 compute_90", "gfx942".

    Every verdict is true in an `if`, even "fails". For a yes or a no, call `can_run`.
    """
    from willrun import _truth

    verdict = _verdict(targets, on)
    if not _truth.is_passing(verdict) and _truth.is_result_tested(sys._getframe().f_back):
        _truth.warn_of_truth(
            f"willrun.runs() returned {verdict!r}, which is true, as every verdict is; "
            "call willrun.can_run() to get True or False"
        )
    return verdict


def can_run(targets: str | Iterable[str], on: On = None, *, strict: bool = False) -> bool:
    """Whether the verdict of `runs` is "runs" or, unless `strict`, "jit"."""
    from willrun._truth import is_passing

    return is_passing(_verdict(targets, on), strict)


def unmet(
    *features: str,
    arch: str = "",
    vendor: str = "",
    memory: float = 0,
    count: int = 1,
    on: On = None,
) -> str | None:
    """Why the first `count` GPUs that a program gets lack some of this; None if they do not.

    `arch` is like ">=sm_80", ">=sm_80,>=gfx90a" or "Xe2 or later", and `memory` is in bytes.
    """
    return (
        session(on).unmet(
            list(features), arch, vendor, _amount("memory", memory), _amount("count", count)
        )
        or None
    )


def torch_build() -> TorchBuild | None:
    """What the torch that `import torch` would give was built with, without importing it."""
    from importlib.util import find_spec

    loaded = getattr(sys.modules.get("torch"), "__spec__", None)
    spec = loaded if "torch" in sys.modules else find_spec("torch")
    if spec is None or spec.origin is None:
        return None
    site = os.fsencode(spec.origin.rsplit(os.sep, 2)[0])
    build = _core.torch_build(site)
    names = ("version", "vendor", "toolkit", "suffix")
    return None if build is None else TorchBuild(dict(zip(names, build, strict=True)))


def torch_toolkit() -> tuple[int, int] | None:
    """The CUDA or HIP version that torch was built with: (12, 8) or (7, 13)."""
    build = torch_build()
    return None if build is None else build.toolkit


def torch_toolkit_suffix() -> str | None:
    """The same as libraries' file names have it: "128" or "713"."""
    build = torch_build()
    return None if build is None else build.suffix


def rocm(
    *, min_memory: float = 0, folder: Path = "", application: Path = "", on: On = None
) -> Rocm | None:
    """The usable ROCm install, and which AMD GPUs with at least `min_memory` bytes it serves.

    `folder` is the only install to try, and `application` a folder that may carry its own.
    """
    found = session(on)
    install = found.rocm(
        os.fsencode(folder), os.fsencode(application), _amount("min_memory", min_memory)
    )
    if install is None:
        return None
    libraries, version, targets, reasons = install
    devices = Machine(found.devices()).devices
    left_out = [{"device": devices[index], "reason": reason} for index, reason in reasons if reason]
    return Rocm(
        {
            "folder": os.fsdecode(libraries),
            "version": version or None,
            "targets": targets,
            "devices": [devices[index] for index, reason in reasons if not reason],
            "left_out": [LeftOut(each) for each in left_out],
        }
    )
