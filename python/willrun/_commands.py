"""What the commands do. `on` is as for --on, or a list of those; None is this machine."""

from __future__ import annotations

import os
import sys

from willrun import _core
from willrun._records import CheckReport, Device, InspectReport, Machine, PickReport
from willrun._sessions import encoded, session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from willrun._sessions import On, Path


def machine(on: On = None) -> Machine:
    """The host, its devices, and what is wrong with their drivers."""
    return Machine(session(on).devices())


def devices(on: On = None) -> list[Device]:
    """Every accelerator, hidden ones too: see each one's `visibility`."""
    return machine(on).devices


def inspect(path: Path | Iterable[Path]) -> InspectReport:
    """The GPU code that a build holds."""
    return InspectReport(_core.inspect(encoded(path)))


def _package_names(keyword: str, given: str | Iterable[str] | None) -> list[bytes]:
    if given is None:
        return []
    is_many = hasattr(given, "__iter__") and not isinstance(given, (str, bytes))
    items: Iterable[object] = given if is_many else [given]
    names = []
    for item in items:
        if not isinstance(item, str):
            raise TypeError(
                f"{keyword} takes a package's name or an iterable of names, "
                f"and {item!r} is not a str"
            )
        names.append(os.fsencode(item))
    return names


def check(
    path: Path | Iterable[Path] | None = None,
    on: On = None,
    *,
    strict: bool = False,
    packages: str | Iterable[str] | None = None,
    ignore: str | Iterable[str] | None = None,
    download: bool = False,
    extras: str | Iterable[str] = (),
    groups: str | Iterable[str] = (),
) -> CheckReport:
    """Whether a build will run; without a path, the environment of this interpreter.

    On a machine without a GPU it surveys, as the command does, unless `on` is "here".
    In an environment, only `packages` and what they load are judged, and none of `ignore`.
    A lock file is judged with its `extras` and `groups`, and without the network unless `download`.
    """
    paths = encoded(sys.executable if path is None else path)
    if not paths:
        raise _core.Error("the list of paths to check is empty")
    only, ignored = _package_names("packages", packages), _package_names("ignore", ignore)
    return CheckReport(
        session(on).check(paths, strict, only, ignored, download, encoded(extras), encoded(groups))
    )


def rank(candidates: Iterable[Path], on: On = None, *, download: bool = False) -> PickReport:
    """The candidates from best to worst, each with the reason."""
    return PickReport(session(on).pick(encoded(candidates), download)[0])


def pick(candidates: Iterable[Path], on: On = None, *, download: bool = False) -> str | None:
    """The path of the best build, or None if none serves."""
    paths = encoded(candidates)
    _, index = session(on).pick(paths, download)
    return None if index is None else os.fsdecode(paths[index])
