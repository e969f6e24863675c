"""Wine, with display adapters written into its registry, and the script of their stand-in DLLs."""

import contextlib
import os
import subprocess

from support import standins as s
from support.compilers import tool
from support.standins import GIB

SYSTEM = r"HKEY_LOCAL_MACHINE\System\CurrentControlSet"
DISPLAY = "{4d36e968-e325-11ce-bfc1-08002be10318}"
DEVICE_PROPERTIES = "{a45c254e-df1c-4efd-8020-67d146a850e0}"
# vendor, device, bus, slot, service, name, values of the driver's key
ADAPTERS = [
    (
        0x10DE,
        0x2684,
        1,
        0,
        "nvlddmkm",
        "NVIDIA GeForce RTX 4090",
        {"DriverVersion": "32.0.15.6094"},
    ),
    (
        0x1002,
        0x744C,
        3,
        0,
        "amdwddmg",
        "AMD Radeon RX 7900 XT",
        {"DriverVersion": "32.0.12033.1030", "RadeonSoftwareVersion": "24.12.1"},
    ),
    (
        0x1002,
        0x164E,
        0x12,
        0,
        "amdwddmg",
        "AMD Radeon(TM) Graphics",
        {"DriverVersion": "31.0.24002.92"},
    ),
    (
        0x8086,
        0xE20B,
        9,
        0,
        "igfxnd",
        "Intel(R) Arc(TM) B580 Graphics",
        {"DriverVersion": "32.0.101.6449"},
    ),
    (0x8086, 0x9A49, 0, 2, "BasicDisplay", "Microsoft Basic Display Adapter", {}),
    (0x1414, 0x008E, 7, 0, "vrd", "Another maker's", {}),
]
ADA = s.nvidia_gpu(1, "NVIDIA GeForce RTX 4090", (8, 9), 0x2684, 24 * GIB)
SCRIPT = (
    s.nvml([ADA], "560.94", 12060)
    | s.cuda([ADA], 12060, 128)
    | s.hip([s.RADEON_IGPU, s.RADEON])
    | s.level_zero([s.ARC])
)


def registry_file():
    def octets(number, size):
        return number.to_bytes(size, "little").hex(",")

    lines = ["Windows Registry Editor Version 5.00"]
    for index, (vendor, device, bus, slot, service, name, driver) in enumerate(ADAPTERS):
        key = rf"{SYSTEM}\Enum\PCI\VEN_{vendor:04X}&DEV_{device:04X}&SUBSYS_00000000&REV_00\{index}"
        lines += [
            f"[{key}]",
            f'"ClassGUID"="{DISPLAY}"',
            f'"Service"="{service}"',
            f'"DeviceDesc"="{name}"',
        ]
        lines += [f'"Driver"="{DISPLAY}\\\\{index + 100:04}"']
        for number, value in ((23, bus), (30, slot << 16)):
            lines += [
                rf"[{key}\Properties\{DEVICE_PROPERTIES}\{number:04X}]",
                f"@=hex(ffff0007):{octets(value, 4)}",
            ]
        lines += [rf"[{SYSTEM}\Control\Class\{DISPLAY}\{index + 100:04}]"]
        lines += [f'"{key}"="{value}"' for key, value in driver.items()]
        if vendor == 0x10DE:
            lines += [f'"HardwareInformation.qwMemorySize"=hex(b):{octets(24 * GIB, 8)}']
    return "\r\n".join([*lines, ""])


@contextlib.contextmanager
def started(prefix, default_program=None):
    """Gives a function that runs a Windows program."""
    settings = {
        "PATH": os.environ["PATH"],
        "HOME": str(prefix),
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "LANG": "C.UTF-8",
    }
    settings["WINEDLLOVERRIDES"] = "mscoree,mshtml="
    quiet = {
        "env": settings,
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
        "timeout": 300,
    }
    # A server that stays, so that it does not hold each command's pipes open.
    subprocess.run([tool("wineserver"), "-p"], check=True, **quiet)
    (prefix / "adapters.reg").write_bytes(registry_file().encode("utf-16"))
    subprocess.run([tool("wine"), "regedit", prefix / "adapters.reg"], check=True, **quiet)

    def start(*arguments, env=None, cwd=None, program=default_program):
        command = ["wine", program, *arguments]
        return subprocess.run(
            command,
            env=settings | (env or {}),
            cwd=cwd,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=120,
            check=False,
        )

    yield start
    subprocess.run(["wineserver", "-k"], check=False, **quiet)


def drivers(folder, libraries, script=SCRIPT):
    """The variables under which the named DLLs are found."""
    variables = s.install(folder, libraries, script, windows=True)
    return variables | {"WINEPATH": "Z:" + variables["WINEPATH"].replace("/", "\\")}
