"""Builds that are packed as a squashfs, an AppImage, a SIF or a PyInstaller program."""

import struct
import subprocess
import tempfile
import zlib
from pathlib import Path

from support import formats as f
from support.compilers import tool

UNCOMPRESSED = ("-noI", "-noD", "-noF", "-noX")


def squash_folder(folder, image, *flags):
    command = [tool("mksquashfs"), folder, image, "-quiet", "-no-progress", "-noappend", *flags]
    subprocess.run([*command, "-all-time", "0", "-mkfs-time", "0"], check=True, capture_output=True)


def squashfs(members, *flags):
    """A member given as text is a link to that name, and one that starts a script may be run."""
    with tempfile.TemporaryDirectory() as scratch:
        root, image = Path(scratch, "root"), Path(scratch, "image")
        root.mkdir()
        for name, data in members.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(data, str):
                (root / name).symlink_to(data)
            else:
                (root / name).write_bytes(data)
                (root / name).chmod(0o755 if data.startswith((b"#!", b"\x7fELF")) else 0o644)
        squash_folder(root, image, *flags)
        return image.read_bytes()


def program(*sections):
    return f.elf([(".text", bytes(64)), *sections], type=2)


def appimage(image, mark=b"AI\2"):
    runtime = program()
    return runtime[:8] + mark + runtime[11:] + image


def sif(*partitions, cpu=b"02"):
    """Each partition is its bytes, its file system (1 is squashfs) and its role (2 is primary)."""
    front = sif_front(*((len(content), *rest) for content, *rest in partitions), cpu=cpu)
    return front + b"".join(content for content, *_ in partitions)


def sif_front(*partitions, cpu=b"02"):
    """What comes before the partitions, which are given by their sizes here."""
    table, total, start = b"", 0, 4096 + 585 * len(partitions)
    for number, (size, file_system, role) in enumerate(partitions, 1):
        place = start + total, size, size
        table += struct.pack("<I?3I3Q160x", 0x4004, True, number, 0xF0000001, 0, *place)
        table += struct.pack("<II3s373x", file_system, role, cpu)
        total += size
    header = struct.pack(
        "32s10s3s3s32x", b"#!/usr/bin/env run-singularity\n", b"SIF_MAGIC", b"01", cpu
    )
    header += struct.pack("<6Q", 0, len(partitions), 4096, len(table), start, total)
    return header.ljust(4096, b"\0") + table


def pyinstaller_archive(binaries):
    data, table = b"", b""
    members = [(b"z", "PYZ.pyz", b"PYZ\0"), *((b"b", *each) for each in binaries.items())]
    for kind, name, content in members:
        stored, padded = zlib.compress(content), f.pad(name.encode() + b"\0", 16)
        sizes = 18 + len(padded), len(data), len(stored), len(content)
        table += struct.pack("!4IBc", *sizes, 1, kind) + padded
        data += stored
    sizes = len(data) + len(table) + 88, len(data), len(table)
    return data + table + struct.pack("!8s4I64s", b"MEI\14\13\12\13\16", *sizes, 311, b"python")


def _gpu_program(target):
    return f.elf([(".nv_fatbin", f.fatbin(target))], needed=["libown.so.1"], type=2)


# A system in which only its variables lead to a library, and only one program serves sm_90.
TWO_PROGRAMS = {
    "etc/os-release": b"ID=debian\n",
    "opt/new": _gpu_program("sm_90"),
    "opt/old": _gpu_program("sm_60"),
    "opt/own libs/libown.so.1": f.elf(soname="libown.so.1"),
}
