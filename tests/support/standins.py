"""Scripts for the stand-in vendor library, and the library under each vendor's name."""

import shutil
from pathlib import Path

from support.compilers import build
from support.program import ROOT

SOURCE = ROOT / "tests" / "standins" / "vendor_libraries.cpp"
GIB = 1 << 30
LINUX_NAMES = {
    "nvml": "libnvidia-ml.so.1",
    "cuda": "libcuda.so.1",
    "hip": "libamdhip64.so.6",
    "hip5": "libamdhip64.so.5",
    "ze": "libze_loader.so.1",
}
WINDOWS_NAMES = {
    "nvml": "nvml.dll",
    "cuda": "nvcuda.dll",
    "hip": "amdhip64_6.dll",
    "hip5": "amdhip64.dll",
    "ze": "ze_loader.dll",
}


def library(old_hip=False, windows=False):
    flags = ["-shared", "-O1", *(["-DHIP_5"] if old_hip else [])]
    if windows:
        return build("standin.dll", "x86_64-w64-mingw32-g++-posix", *flags, "-static", SOURCE)
    return build("standin.so", "g++", *flags, "-fPIC", SOURCE)


def install(folder, libraries, script, windows=False):
    """Puts the named libraries and their script in `folder`, and returns the variables to use."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in libraries.split():
        shutil.copy(
            library(name == "hip5", windows),
            folder / (WINDOWS_NAMES if windows else LINUX_NAMES)[name],
        )
    write_script(folder, script)
    return {
        "WINEPATH" if windows else "LD_LIBRARY_PATH": str(folder),
        "STANDIN": str(folder / "script"),
    }


def write_script(folder, script):
    (folder / "draft").write_text("".join(f"{key}={value}\n" for key, value in script.items()))
    (folder / "draft").replace(folder / "script")


def listed(prefix, devices, **facts):
    script = {f"{prefix}.count": len(devices)} | {
        f"{prefix}.{key}": value for key, value in facts.items()
    }
    return script | {
        f"{prefix}.{i}.{key}": value
        for i, device in enumerate(devices)
        for key, value in device.items()
    }


def uuid_of(bus):
    return f"GPU-{bus:02x}3a5c7e-1b2d-4f60-8192-a3b4c5d6e7{bus:02x}"


def nvidia_gpu(
    bus, name="NVIDIA H100 80GB HBM3", capability=(9, 0), device_id=0x2330, memory=80 * GIB, **more
):
    facts = {"bus": bus, "name": name, "uuid": uuid_of(bus), "ids": device_id << 16 | 0x10DE}
    return (
        facts
        | {"major": capability[0], "minor": capability[1], "memory": memory, "free": memory - GIB}
        | more
    )


def nvml(gpus, driver="580.105.08", cuda=13000):
    return listed("nvml", gpus, driver=driver, cuda=cuda)


def cuda(gpus, version=13000, sms=132, integrated=0):
    """The GPUs in CUDA's own order. The numbers are those of cuDeviceGetAttribute."""
    devices = [
        {"name": gpu["name"], "uuid": gpu["uuid"][4:].replace("-", ""), "memory": gpu["memory"]}
        | {10: 32, 16: sms, 18: integrated, 33: gpu["bus"], 75: gpu["major"], 76: gpu["minor"]}
        for gpu in gpus
    ]
    return listed("cuda", devices, version=version)


RADEON = {
    "name": "AMD Radeon RX 7900 XT",
    "arch": "gfx1100",
    "bus": 3,
    "warp": 32,
    "multiprocessors": 42,
    "memory": 20 * GIB,
    "free": 19 * GIB,
}
RADEON_IGPU = {
    "name": "AMD Radeon(TM) Graphics",
    "arch": "gfx1036",
    "bus": 0x12,
    "warp": 32,
    "multiprocessors": 1,
    "memory": 12 * GIB,
    "free": 11 * GIB,
    "integrated": 1,
}
ARC = {
    "name": "Intel(R) Arc(TM) B580 Graphics",
    "id": 0xE20B,
    "bus": 9,
    "cores": 20,
    "memory": 12 * GIB,
    "uuid": "86800be2" + "0" * 8 + "09" + "0" * 14,
}
IRIS = {
    "name": "Intel(R) Iris(R) Xe Graphics",
    "id": 0x9A49,
    "bus": 0,
    "slot": 2,
    "cores": 6,
    "memory": 14 * GIB,
    "integrated": 1,
    "uuid": "8680499a" + "0" * 24,
}


def hip(gpus, version=60342131):
    return listed("hip", gpus, version=version)


def level_zero(gpus):
    return listed("ze", gpus, driver=0x01067A3E)


def probes_still_running(folder):
    def names_it(process):
        try:
            return str(folder).encode() in (process / "cmdline").read_bytes()
        except OSError:
            return False

    return [process for process in Path("/proc").glob("[0-9]*") if names_it(process)]
