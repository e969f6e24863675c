"""Sound inputs for the fuzz targets of fuzz/image_targets.h."""

import bz2
import gzip
import json
import lzma
import zipfile

from support import formats as f
from support.clusters import NFD, gfd, node, node_list
from support.environments import Environment
from support.images import FOLDER, HardLink, Image, Program, layer_tar, layout_files
from support.linked import link
from support.packaged import UNCOMPRESSED, appimage, program, pyinstaller_archive, sif
from support.packaged import squashfs as squashfs_of
from support.program import run
from support.started_images import COMPAT, Started, libcuda

LIBRARY = f.cuda_library("sm_80", soname="libk.so", needed=["libcuda.so.1"])
SERVER = f.elf([(".nv_fatbin", f.fatbin("sm_90", "ptx:sm_80"))], ["libk.so"], type=2)
APPLICATION = {"app/serve": SERVER, "usr/lib/libk.so": LIBRARY}
SYSTEM = {
    "etc/os-release": b'ID=debian\nVERSION_ID="12"\nPRETTY_NAME="Debian 12"\n',
    "etc/ld.so.conf": b"include ld.so.conf.d/*.conf\n# more\n/opt/lib\n",
    "etc/ld.so.conf.d/a.conf": COMPAT.encode(),
    "lib": "usr/lib",
    "usr/lib/libc.so.6": f.elf(soname="libc.so.6"),
}
VARIABLES = {
    "PATH": "/app:/opt/v/bin",
    "LD_LIBRARY_PATH": "/opt/lib:$ORIGIN",
    "NVIDIA_VISIBLE_DEVICES": "all",
    "NVIDIA_DRIVER_CAPABILITIES": "compute,utility",
    "NVIDIA_REQUIRE_CUDA": "cuda>=12.8 brand=tesla,driver>=535,driver<536 arch=8.9",
}
SIF_SCRIPT = b"""#!/bin/sh
export PATH="${PATH:-/bin}:/app" A='a b' B=$(date) C=`id`\\
  LD_LIBRARY_PATH=${LD_LIBRARY_PATH:-"/opt/lib"}${A:+:$A}
if [ -z "$A" ]; then A=1; fi; f() { unset A; } # a comment
case $A in a) B=2 ;; esac; for i in 1 2; do :; done
cat <<EOF
A=2
EOF
OCI_ENTRYPOINT='"/app/serve" "-v"'
"""


def short_tar(entries):
    """Without the padding at its end, where most mutations would land."""
    return f.pad(layer_tar(entries).rstrip(b"\0"), 512) + bytes(1024)


def python_layer(folder):
    venv = Environment(folder / "root/opt/v")
    venv.torch("2.8.0+cu124", f.cuda_library("sm_80"), cuda="12.4")
    venv.python.write_text("#!/bin/sh\n")
    files = sorted(path for path in venv.folder.rglob("*") if path.is_file())
    kinds = {venv.python: Program}
    root = folder / "root"
    return {str(p.relative_to(root)): kinds.get(p, bytes)(p.read_bytes()) for p in files}


def compat_layer():
    files = libcuda("570.124.06", ("12.8", [535, 550]))
    return {path[1:]: Started.entry(what) for path, what in files.items()}


def images(_folder):
    def image(**options):
        tars = short_tar(APPLICATION), short_tar({"app/.wh.old": b""})
        return Image(*tars, env=VARIABLES, command=["serve"], **options)

    plain = image(packing="")
    both = [image(), image(cpu="arm64", packing="+zstd")]
    archives = [plain.saved(), plain.saved_by_old_docker(), layout_files(latest=both)]
    return [*map(short_tar, archives), gzip.compress(image().saved(), mtime=0)]


def layers(folder):
    def stack(*entries, **options):
        image = Image(*map(short_tar, entries), env=VARIABLES, **options)
        return b"\n==> ".join([json.dumps(image.config).encode(), *image.tars])

    changes = {
        "opt/lib": FOLDER,
        "opt/lib/libk.so": HardLink("usr/lib/libk.so"),
        "usr/lib/.wh.libk.so": b"",
        "etc/ld.so.conf.d/.wh..wh..opq": b"",
        "app/run": "../../app/serve",
        "start.sh": Program(b'#!/bin/sh\ncd /app && ldconfig\nexec "${HOME}/../app/run" "$@"\n'),
    }
    activate = ["sh", "-c", ". /opt/v/bin/activate; conda run -n ml python a.py"]
    return [
        stack(SYSTEM | APPLICATION, changes, command=["/start.sh"], User="me", WorkingDir="/app"),
        stack(SYSTEM | APPLICATION, compat_layer(), command=["serve"]),
        stack(SYSTEM, python_layer(folder), command=activate),
    ]


def saved_layers(folder):
    """The program writes them, since their form may change with any release."""
    amd = {"app/serve": f.elf([(".hip_fatbin", f.bundle("gfx90a"))], type=2), "a/.wh.b": b""}
    source = "#include <cstdio>\nint f() { return puts(__func__); }"
    linked = {"usr/lib/libk.so": link(folder / "libk.so", source).read_bytes()}
    image = Image(SYSTEM | APPLICATION, python_layer(folder), amd, APPLICATION | linked)
    cache = folder / "cache"
    run("check", image.layout(folder / "image"), "--on", "h100", env={"XDG_CACHE_HOME": str(cache)})
    saved = sorted(path.read_bytes() for path in cache.rglob("*.facts"))
    assert len(saved) == len(image.tars)
    return saved


def squashfs(_folder):
    scripts = {f".singularity.d/{name}": SIF_SCRIPT for name in ("env/10.sh", "runscript")}
    plain = squashfs_of(SYSTEM | APPLICATION | scripts, *UNCOMPRESSED, "-nopad")
    blocks = {"libk.so": LIBRARY + bytes(9000) + b"end", "link": "libk.so"}
    return [
        SIF_SCRIPT,
        plain,
        sif((plain, 1, 2), (b"", 2, 4)),
        appimage(squashfs_of(blocks, *UNCOMPRESSED, "-nopad", "-b", "4096")),
        *(squashfs_of(blocks, "-nopad", "-comp", each) for each in ("gzip", "xz", "zstd", "lz4")),
    ]


def packaged(_folder):
    members = {"pkg/libk.so": LIBRARY}
    tar, archive = short_tar(members), pyinstaller_archive(members)
    windows = f.pe([(".text", bytes(64))]).replace(b"\x22\x20", b"\x22\0", 1)
    return [
        lzma.compress(tar, check=lzma.CHECK_NONE, preset=0),
        lzma.compress(tar[:700], preset=0) + bytes(4) + lzma.compress(tar[700:], preset=0),
        bz2.compress(tar[:700], 1) + bz2.compress(tar[700:], 1),
        f.zip_of(members, zipfile.ZIP_BZIP2),
        program(("pydata", archive)),
        windows + archive + b"signature",
        windows + b";!@Install@!UTF-8!\n7z\xbc\xaf\x27\x1c" + bytes(64),
        program() + f.zip_of(members),
        b"#!/bin/sh\nexit\n" + gzip.compress(tar, mtime=0),
        short_tar(SYSTEM | APPLICATION),
    ]


def registries(_folder):
    logins = {
        "auths": {
            "https://h.example:5000/v2/": {"auth": "YTpi"},
            "h.example:5000/a": {"username": "a", "password": "b", "identitytoken": "t"},
            "h.example:5000/a/b": {"Auth": "YT\npi", "registrytoken": "t"},
        },
        "credHelpers": {"h.example:5000": ""},
    }
    return [
        "h.example:5000/a/b:1",
        "a_b/c--d@sha256:" + "0a" * 32,
        "https://[::1]:5/a?b\n//h/x",
        "HTTP://H.example:80/a/b%2F#c\n../d e?f",
        'HTTP/2 401 \r\nWWW-Authenticate: Basic realm="a, \\"b\\""\r\n'
        'www-authenticate: BEARER Realm = "https://h/t",\r\n service=s,scope="r:x:a,b"\r\n',
        "HTTP/1.1 206 Partial\r\nContent-Range: bytes 5-9/10\r\nContent-Length: 5\r\n",
        "HTTP/1.1 200 OK\nContent-Length: 5\nRetry-After: 7",
        "HTTP/1.1 429 X\nRetry-After: Sat, 01 Jan 2000 00:00:04 GMT\n"
        "Date: Fri, 31 Dec 1999 23:59:59 GMT",
        json.dumps(logins),
        json.dumps({"credsStore": "store", "credHelpers": {"h.example:5000": "own"}}),
    ]


def tokens(_folder):
    answers = [
        {"token": "a.b.c", "expires_in": 300},
        {"token": "", "access_token": "t"},
        {"errors": [{"code": "MANIFEST_UNKNOWN", "message": "no", "detail": {"Tag": "1"}}]},
        {"ServerURL": "h.example", "Username": "ada", "Secret": "s"},
        {"username": "<token>", "SECRET": "t"},
    ]
    return [json.dumps(answer) for answer in answers]


def index_logins(_folder):
    return [
        "https://ada:p%40ss@h.example:8443/files/a-1-py3-none-any.whl?sig=1#sha256=00\n",
        "https://h.example/a/x.whl\nown=https://h.example/a https://token@h.example/b/simple",
        "http://[::1]:80/x.whl\nhttp://a:b@[::1]/simple ./folder",
        "file://localhost/C:/wheels/a%2Bb.whl#egg=a\n",
    ]


def clusters(_folder):
    def own(machine):
        lines = run("export", "labels", "--on", machine).stdout.split()
        return dict(line.split("=") for line in lines)

    def compact(*nodes):
        return json.dumps(json.loads(node_list(*nodes)), separators=",:")

    cloud = {
        "node.kubernetes.io/instance-type": "p4d.24xlarge",
        "cloud.google.com/gke-accelerator": "nvidia-h100-mega-80gb",
        "karpenter.k8s.aws/instance-gpu-manufacturer": "nvidia",
        "karpenter.k8s.aws/instance-gpu-name": "l40s",
        "karpenter.k8s.aws/instance-gpu-count": "4",
        f"{NFD}pci-0302_10de_2330.present": "true",
        f"{NFD}cpu-cpuid.AVX2": "true",
    }
    mig = {"nvidia.com/gpu.product": "NVIDIA-A100-SXM4-40GB-MIG-1g.5gb-SHARED"}
    amd = {"amd.com/gpu.device-id": "74a1", "beta.amd.com/gpu.device-id.74a1": "2"}
    intel = {"gpu.intel.com/product": "Max_1550", "gpu.intel.com/device.count": "2"}
    hopper = node("h", gfd("h100", count=8), {"nvidia.com/gpu": "8"})
    return [
        compact(hopper, node("t", gfd("t4", "535.104.05", old=True)), node("cpu")),
        compact(node("c", cloud), node("m", mig, {"nvidia.com/mig-1g.5gb": "7"}, "arm64")),
        compact(hopper, node("a", amd), node("i", intel, {"gpu.intel.com/i915": "2"})),
        compact(node("n", own("h100@580.95.05")), node("a", own("gfx90a:xnack-@rocm6.4"))),
        json.dumps(hopper),
    ]


MAKERS = (
    images,
    layers,
    saved_layers,
    squashfs,
    packaged,
    registries,
    tokens,
    index_logins,
    clusters,
)
