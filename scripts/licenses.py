"""The licences of what a release's binaries hold besides willrun's own code."""

from collections.abc import Iterator
from pathlib import Path

PREFACE = """\
willrun's binaries hold code from the projects below, each under the licence that follows its name.
nanobind, robin-map and xsimd are only in the Python module. GCC's libstdc++ and libgcc are linked
in under the GCC Runtime Library Exception, which asks for no notice.
"""


def _of_libraries(prefix: Path) -> Iterator[tuple[str, bytes]]:
    for version in sorted(prefix.glob("licenses/*.version")):
        yield f"{version.stem} {version.read_text().strip()}", version.with_suffix("").read_bytes()


def _of_nanobind(environment: Path) -> Iterator[tuple[str, bytes]]:
    (record,) = environment.glob("lib/*/site-packages/nanobind-*.dist-info")
    yield record.stem.replace("-", " "), (record / "licenses/LICENSE").read_bytes()
    # It bundles this one, whose licence is the comment that opens each header.
    header = record.parent / "nanobind/ext/robin_map/include/tsl/robin_map.h"
    yield "robin-map", header.read_bytes().partition(b"#ifndef")[0]


def third_party_licenses(libraries: Path, build_environment: Path) -> bytes:
    """`libraries` is a folder that static-libraries.sh made."""
    rule = "=" * 78
    return PREFACE.encode() + b"".join(
        f"\n{rule}\n{name}\n{rule}\n\n".encode() + text
        for name, text in (*_of_libraries(libraries), *_of_nanobind(build_environment))
    )
