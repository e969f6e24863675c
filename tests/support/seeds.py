"""Sound inputs for each fuzz target to start from. As a program, it writes them into a folder."""

import gzip
import json
import struct
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

from support import formats as f
from support import image_seeds, lock_seeds, macs, pasted, wheel_seeds
from support.environments import TORCH_28, Environment, rocblas
from support.linked import link
from support.operators import OPERATOR_TABLE
from support.program import ROOT
from support.roots import Root

FATBIN = f.fatbin("sm_80", "sm_90a", "ptx:sm_80", "lto:sm_80")
LIBRARY = f.cuda_library(FATBIN, needed=["libcudart.so.12"], soname="libk.so")
BUNDLE = f.bundle("gfx90a:xnack-", "gfx1100", payload=f.code_object(0x41))
METAL = macs.metal_library("14.0", "14", "26")
DYLIB = macs.mach_o({"__const": b"odd" + METAL}, [macs.METAL, "@rpath/liba.dylib"], rpaths=["/a"])


def tree(folder):
    """As fuzz/tree.h reads it."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return b"".join(b"\n==> %b\n%b" % (bytes(p.relative_to(folder)), p.read_bytes()) for p in files)


def containers(_folder):
    members = {"pkg/libk.so": LIBRARY, "pkg/" + "long" * 30: b"text"}
    tar = f.tar_of(members)[:6144]
    return [
        *(f.zip_of(members, method) for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)),
        f.zip_of({"pkg-a.tar.zst": f.zstd(tar)}, zipfile.ZIP_STORED),
        f.zip_of(rocblas("torch/lib", "gfx90a"), zipfile.ZIP_STORED),
        tar,
        f.tar_of(members, tarfile.GNU_FORMAT)[:6144],
        gzip.compress(tar, mtime=0),
        f.zstd(tar),
        f.ar({"k.o": LIBRARY}),
        f.ar({"//": b"a_long_name.o/\n", "/0": LIBRARY, "#1/4": b"b.o\0" + FATBIN}),
    ]


def code_at_load(folder):
    """An ELF file and a DLL with constructors to follow, and the ELF file marked as Arm's."""
    source = "#include <cstdio>\nint f() { return puts(__func__); }\n"
    source += 'static int n = f(); extern "C" int PyInit_input() { return n ? f() : 0; }'
    flags = ["-s", "-Wl,-z,noseparate-code,-z,max-page-size=16"]
    elf = link(folder / "libb.so", source, flags=flags).read_bytes()
    # Two lea and a call, as for _initterm; then a stub, a branch, vzeroupper and ret.
    code = bytes.fromhex("488d1508000000 488d0d00000000 e800000000 ff2500000000 7403 c5f877 c3")
    dll = bytearray(f.pe([(".text", code)]))
    struct.pack_into("<I", dll, 104, 0x1200)  # the entry point
    struct.pack_into("<I", dll, 404, 0x60000020)  # the section is code
    return [elf, elf[:18] + struct.pack("<H", 183) + elf[20:], bytes(dll)]


def host_files(folder):
    linked = link(
        folder / "liba.so",
        "#include <cstdio>\nint f() { return puts(__func__); }",
        flags=["-s", "-Wl,-z,noseparate-code,-z,max-page-size=16"],
    )
    return [
        LIBRARY,
        linked.read_bytes(),
        *code_at_load(folder),
        f.hip_library(BUNDLE),
        f.elf(
            [
                (".rodata", b"data" + FATBIN),
                (".rocm_kpack_ref", b"\x81\xb2kpack_search_paths\x91\xa1b"),
            ]
        ),
        f.elf(f.sycl_sections([f.spirv()], [f.intel_fat_binary("20.1.0")])),
        f.pe([(".nv_fatbin", f.pad(FATBIN, 512))], ["cudart64_12.dll"]),
        struct.pack("<HH16x8s8xII12xI", 0x8664, 1, b".nv_fatb", len(FATBIN), 60, 64) + FATBIN,
        DYLIB,
        macs.fat(macs.mach_o(cpu="x86_64"), DYLIB),
    ]


def gpu_code(_folder):
    return [
        FATBIN,
        f.fatbin("sm_80", "ptx:sm_90", compress=True),
        f.cubin(80),
        f.ptx("sm_90"),
        f.code_object(0x41),
        BUNDLE,
        *(f.compressed_bundle(BUNDLE, *how) for how in ((1, 0), (2, 1), (3, 1))),
        b"\x10\xff\x10\xad" + struct.pack("<I3Q2HI4Q", 1, 72, 32, 40, 1, 1, 0, 72, 0, 72, 0),
        b"KPAK" + struct.pack("<IQ", 1, 16) + b"\x81\xaagfx_arches\x91\xa6gfx90a",
        METAL,
        f.spirv(),
        f.zebin("20.1.0"),
        f.intel_fat_binary("12.55.8", "20.1.0", generic=True),
    ]


def loader_cache(soname, path):
    strings = f"{soname}\0{path}\0".encode()
    entry = struct.pack("<3I12x", 0x303, 72, 73 + len(soname))
    return b"glibc-ld.so.cache1.1" + struct.pack("<II20x", 1, len(strings)) + entry + strings


def sysfs(folder):
    nvidia = Root(folder / "nvidia").nvidia(1, minor=0).libcuda("usr/lib", "570.133.07")
    nvidia.write("proc/meminfo", "MemTotal: 16 kB\nMemAvailable: 8 kB").write("dev/nvidia0")
    nvidia.write("proc/cpuinfo", "processor : 0\nmodel name : A CPU\nflags : avx2 fma")
    nvidia.write("etc/os-release", 'PRETTY_NAME="Linux"').write("etc/group", "render:x:109:me")
    nvidia.write("proc/driver/nvidia/version", "NVRM version: Kernel Module  570.133.07  Fri")
    (nvidia.folder / "etc/ld.so.cache").write_bytes(
        loader_cache("libcuda.so.1", "/usr/lib/libcuda.so.1")
    )
    amd = Root(folder / "amd").amd(1, 3).write("dev/kfd").write("dev/dri/renderD128")
    amd.pci("0000:03:00.0", "1002:744c", "amdgpu", mem_info_vram_total="4096")
    intel = Root(folder / "intel").pci("0000:00:02.0", "8086:9a49", "i915")
    jetson = Root(folder / "jetson").write("etc/nv_tegra_release", "# R36 (release), REVISION: 4.0")
    jetson.write("proc/device-tree/compatible", "nvidia,p3737\0nvidia,tegra234\0")
    return [tree(each.folder) for each in (nvidia, amd, intel, jetson)]


def processes(folder):
    proc = Root(folder).write(
        "1/status", "State:\tS\nUid:\t1 1 1 1\nGid:\t2 2 2 2\nGroups:\t44 109"
    )
    proc.write("1/environ", "PATH=/bin\0CUDA_VISIBLE_DEVICES=0\0").write(
        "1/cmdline", "python\0a.py"
    )
    mapped = ["/cuda/stubs/libcuda.so.1", "/lib/libnvidia-ml.so.1 (deleted)"]
    proc.write("1/maps", "\n".join(f"1000-2000 r-xp 0 08:01 7   {path}" for path in mapped))
    stored = json.loads((ROOT / "tests/data/snapshot-format-1.json").read_text())["sources"]
    lines = [
        "\t".join(["\x1ewillrun", source, *(f"{key}={value}" for key, value in record.items())])
        for source, records in stored.items()
        for record in records
    ]
    return [tree(folder), "\n".join(["a library's own words", *lines, "\x1ewillrun\tdone\n"])]


def snapshots(_folder):
    stored = json.loads((ROOT / "tests/data/snapshot-format-1.json").read_text())
    variables = {
        "CUDA_VISIBLE_DEVICES": "1,GPU-01,MIG-a",
        "HIP_VISIBLE_DEVICES": "0,1",
        "ROCR_VISIBLE_DEVICES": "0",
        "HSA_OVERRIDE_GFX_VERSION": "11.0.0",
        "ZE_AFFINITY_MASK": "0.1,1",
        "ONEAPI_DEVICE_SELECTOR": "level_zero:0;!opencl:*",
    }
    sources = stored["sources"]
    documents = [
        sources,
        *(sources | {"environment": [dict([each])]} for each in variables.items()),
    ]
    return [json.dumps({"format": 1, "sources": each}, separators=",:") for each in documents]


def with_python_sources(folder):
    """The files of packages and tools that are read as text."""
    venv = Environment(folder / "env")
    sources = {
        "torch/lib/libtorch_global_deps.so": f.elf(needed=["libcublas.so.12"]),
        "torch/__init__.py": b'"libcublas.so.*[0-9]"\n_preload_cuda_deps()',
    }
    venv.torch("2.8.0+cu128", f.cuda_library("sm_80"), more=sources, cuda="12.8")
    triton = {
        "__init__.py": b"",
        "backends/nvidia/compiler.py": b"def get_ptxas(arch):\n  return b if arch >= 100 else a",
        "backends/nvidia/bin/ptxas": b"Cuda compilation tools, release 12.8, V12.8.93",
        "backends/nvidia/bin/ptxas-blackwell": b"Cuda compilation tools, release 12.9,",
    }
    venv.install("triton", "3.4.0", {f"triton/{name}": text for name, text in triton.items()})
    site = Root(venv.site).write("triton-3.4.0.dist-info/WHEEL", "Tag: cp39-abi3-linux_x86_64")
    site.write("e-1.egg-info/PKG-INFO", "Version: 1").write("e-1.egg-info/top_level.txt", "e")
    origin = '{"url": "file:///src/%65", "dir_info": {"editable": true}}'
    site.write("e-1.egg-info/direct_url.json", origin)
    around = Root(folder).write("config.py", "debug = False\nclass triton:\n    graphs: bool = 1")
    around.write("pyenv/shims/python").write("pyenv/version", "3.11").write(".python-version", "3")
    around.write("pyenv/versions/3.11.9/bin/python")


def loader_data(folder):
    with_python_sources(folder / "sources")
    for kind in ("venv", "conda"):
        venv = Environment(folder / kind / "env", kind)
        library = f.cuda_library(TORCH_28[:11], needed=["libcudart.so.12"])
        venv.torch(
            "2.8.0+cu128", library, ['nvidia-cuda-runtime-cu12>=12; os_name=="posix"'], cuda="12.8"
        )
        venv.nvidia("nvidia-cuda-runtime-cu12", "12.8.90", "cuda_runtime", "libcudart.so.12")
        source = "try:\n    from . import (a as b,)\nexcept OSError: raise\ndef f(): '_C*' + 'nvcc'"
        files = {
            "k/__init__.py": source,
            "k/a.py": "import torch",
            "k/_C.so": LIBRARY,
            "k/k.cu": "",
        }
        venv.install("k", "1", files, ["torch[a]~=2.7; extra == 'b' or python_version < '4'"])
        (venv.site / "more.pth").write_text("# more\nextra\nimport os\n")
        venv.python.write_text("")
    record = {"name": "k", "version": "1", "files": ["lib/libk.so"], "depends": ["cuda >=12"]}
    (folder / "conda/env/conda-meta/k-1-0.json").write_text(json.dumps(record))
    system = Root(folder / "system").write("etc/ld.so.conf", "include ld.so.conf.d/*.conf\n/opt")
    system.write("opt/rocm/.info/version", "6.4.1")
    cache = loader_cache("libcudart.so.12", "/opt/libcudart.so.12")
    for name, content in {"opt/libk.so": LIBRARY, "etc/ld.so.cache": cache}.items():
        (system.folder / name).write_bytes(content)
    return [tree(each) for each in sorted(folder.iterdir())]


def rules(_folder):
    return [
        "0-5,9:eager;>20:inductor|aot_eager\n7:max_fusion_size=8,a=1.0e-3\n<=3:b=none",
        'fn=make_*&!has=fp64,op="a::b"&arch>=RDNA3:eager;training&device=cuda&file=n.py:eager',
        "\u0663 - 1_0:eager;5-2:x\ndtype=float64&arch<sm_80:a=TRUE",
    ]


def schemas(_folder):
    more = """- func: split(Tensor(a -> *) self, SymInt[]? sizes=None) -> (Tensor(a)[] parts, int n)
- func: draw_(Tensor(a!) self, Tensor?[] at, *, Generator? generator=None) -> Tensor(a!)
  tags: [nondeterministic_seeded]
  autogen: draw, draw.out
"""
    return [OPERATOR_TABLE, more, 'BLOCKED_OPS = frozenset((\n"t",  # x\n))\n']


def logs(_folder):
    errors = json.loads((ROOT / "tests/data/logs.json").read_text())["errors"]
    trace = """
==> trace.log
V1 1 u.py:1] {"str": ["/src/train.py", 0]}
V1 1 u.py:1] {"dynamo_start": {"stack": [{"line": 4, "name": "f", "filename": 0}]}, "frame_id": 1}
V1 1 u.py:1] {"dynamo_output_graph": {}, "frame_id": 1}
\t# File: /src/train.py:4 in mask, code: x
"""
    first = [texts[0] for texts in errors.values()]
    private = (
        "/home/me/a.py on node7: GPU-01234567-89ab-cdef-0123-456789abcdef token=a https://a:b@c ```"
    )
    return [*first, private, first[0].encode("utf-16"), f"\x1b[31m> {first[1]}\x1b[0m\r\n", trace]


def pasted_text(_folder):
    return [*pasted.SAMPLES.values(), "\n".join(pasted.SAMPLES.values())]


def catalogs(_folder):
    overlay = (ROOT / "docs/adding-a-gpu.md").read_text().split("```json\n")[1].split("```")[0]
    return [
        overlay,
        "RTX 4090,8.0;86-real,h100@cuda12.2",
        "gfx90a:xnack-@rocm6.4,10de:2704,bmg-g31",
    ]


_MAKERS = (
    containers,
    host_files,
    gpu_code,
    sysfs,
    processes,
    snapshots,
    loader_data,
    rules,
    schemas,
    logs,
    pasted_text,
    catalogs,
    *image_seeds.MAKERS,
    *wheel_seeds.MAKERS,
    *lock_seeds.MAKERS,
)
TARGETS = {maker.__name__.replace("_", "-"): maker for maker in _MAKERS}


def seeds_for(target):
    with tempfile.TemporaryDirectory() as folder:
        seeds = TARGETS[target](Path(folder))
    return [each.encode() if isinstance(each, str) else each for each in seeds]


if __name__ == "__main__":
    for name in TARGETS:
        corpus = Path(sys.argv[1], name)
        corpus.mkdir(parents=True, exist_ok=True)
        for index, seed in enumerate(seeds_for(name)):
            (corpus / f"seed{index}").write_bytes(seed)
