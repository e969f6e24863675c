"""Sound inputs for the fuzz targets of fuzz/wheel_targets.h."""

import random

from support import formats as f
from support.environments import MODULE, rocblas
from support.linked import link
from support.wheels import bytes_of, members_of, ptxas, torch_files, zipped


def as_tree(members):
    return b"".join(f"\n==> {path}\n".encode() + bytes_of(each) for path, each in members.items())


def samples(folder):
    source = "#include <cstdio>\nint g(); int f() { return puts(__func__) + g(); }"
    linked = link(
        folder / "libk.so", source, targets="sm_80", flags=["-s", "-Wl,-z,noseparate-code"]
    )
    spread = {
        "k/__init__.py": "import ctypes\ntry:\n  from . import _C\nexcept: pass\nx = 'libk.so'\n",
        "k/cuda.py": "import ctypes; cuModuleLoadData",
        "k.pth": "k\n",
        f"{{data}}/platlib/k/_C.{MODULE}": f.elf(needed=["libk.so"], runpath="$ORIGIN/../../../.."),
        "{data}/data/lib/libk.so": linked.read_bytes(),
        "{data}/scripts/ptxas": ptxas("12.8"),
    }
    windows = {"w/__init__.py": "from ._C import *", "w/_C.pyd": f.pe(imports=["nvcuda.dll"])}
    return [
        members_of("torch", "2.8.0", torch_files(f.cuda_library("sm_80")), ["k>=1; extra == 'a'"]),
        members_of("k", "1", spread),
        members_of("w", "1", windows | rocblas("w/lib", "gfx90a")),
    ]


def wheels(folder):
    members = samples(folder)
    return [*map(as_tree, members), zipped(members[0])]


def saved_wheels(folder):
    trees = list(map(as_tree, samples(folder)))
    draw = random.Random(0)
    return [draw.randbytes(4 * count) + tree for tree in trees for count in (0, 1, 3, 8)]


MAKERS = (wheels, saved_wheels)
