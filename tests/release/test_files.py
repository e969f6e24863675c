"""What the files in dist/ hold, as the packaging tools and willrun itself see them."""

import re
import shutil
import sys
import tarfile
import zipfile

import pytest

from support.program import ROOT, check, output
from support.released import CPUS, DIST, VERSION

PYTHONS = {"cp310-cp310": "3.10", "cp311-cp311": "3.11", "cp312-abi3": "3.15"}
LINUX = {cpu: f"manylinux2014_{cpu}.manylinux_2_17_{cpu}" for cpu in CPUS}
SDIST = f"willrun-{VERSION}.tar.gz"
WHEELS = [
    f"willrun-{VERSION}-{python}-{platform}.whl"
    for python in PYTHONS
    for platform in (*LINUX.values(), "win_amd64")
]
ARCHIVES = [f"{kind}-linux-{cpu}.tar.gz" for kind in ("willrun", "libwillrun") for cpu in CPUS]
ARCHIVES += ["willrun-windows-x86_64.zip"]
NOTICES = "THIRD-PARTY-LICENSES"


def test_the_checksums_cover_every_file():
    checked = re.findall(r"(.*): OK", output("sha256sum", "-c", "SHA256SUMS", cwd=DIST))
    systems = ("linux-x86_64", "linux-aarch64", "windows-x86_64")
    assert set(checked) == {SDIST, *WHEELS, *ARCHIVES, *(f"{NOTICES}-{s}.txt" for s in systems)}
    assert {path.name for path in DIST.iterdir()} == {*checked, "SHA256SUMS"}


@pytest.fixture(scope="module", params=WHEELS + ARCHIVES)
def contents(request, tmp_path_factory):
    """Whether the file is for Windows, and its members."""
    folder = tmp_path_factory.mktemp("contents")
    form = "gztar" if request.param.endswith(".gz") else "zip"
    shutil.unpack_archive(DIST / request.param, folder, form)
    yield bool(re.search("win", request.param)), [p for p in folder.rglob("*") if p.is_file()]
    shutil.rmtree(folder)


def test_it_needs_only_the_system(contents):
    is_windows, members = contents
    magic = b"MZ" if is_windows else b"\x7fELF"
    binaries = [path for path in members if path.read_bytes().startswith(magic)]
    assert binaries
    for path in binaries:
        if is_windows:
            imports = output("x86_64-w64-mingw32-objdump", "-p", path).lower()
            needed = set(re.findall(r"dll name: ([a-z]+)", imports))
            assert needed <= {
                "advapi",
                "bcrypt",
                "kernel",
                "msvcrt",
                "python",
                "setupapi",
                "shell",
                "user",
            }
            continue
        described = output("readelf", "-dlVSW", path)
        needed = set(re.findall(r"NEEDED.*\[(\w+)", described))
        assert needed <= {"libc", "libm", "libdl", "libpthread", "librt", "ld"}
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", described))) <= 17
        assert not re.search(r"R(UN)?PATH|TEXTREL| RWE |\.symtab", described)
        assert "GNU_STACK" in described


def test_it_holds_the_licences(contents):
    is_windows, members = contents
    texts = {path.name: path.read_text() for path in members if "LICENSE" in path.name}
    assert texts["LICENSE"] == (ROOT / "LICENSE").read_text()
    sections = re.split(r"\n={78}\n(\S+).*\n={78}\n", texts[f"{NOTICES}.txt"])
    licences = dict(zip(sections[1::2], sections[2::2], strict=True))
    expected = "bzip2 cli11 fmtlib libyaml libzstd lz4 nanobind nlohmann-json3 robin-map"
    expected += " tomlplusplus utfcpp xz-utils zycore-c zydis"
    expected += " libz-mingw-w64 mingw-w64" if is_windows else " libisal openssl xsimd"
    assert set(licences) == set(expected.split())
    assert all(re.search("(?i)warrant", text) for text in licences.values())


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("python", PYTHONS)
def test_auditwheel_and_willrun_agree_with_the_tags(python, cpu):
    wheel = DIST / f"willrun-{VERSION}-{python}-{LINUX[cpu]}.whl"
    shown = " ".join(output(sys.executable, "-m", "auditwheel", "show", wheel).split())
    assert f'consistent with the following platform tag: "manylinux_2_17_{cpu}"' in shown
    host = ["--cpu", cpu, "--python", PYTHONS[python]]
    for system in ("rhel8", "glibc2.17", "debian13"):
        answer = check(wheel, "h100", "--os", system, *host)
        assert answer.verdict == "cpu-only"
        assert answer.codes == ["cpu-only"]
    assert check(wheel, "h100", "--os", "glibc2.12", *host).verdict == "fails"


def test_the_stable_abi_is_kept():
    wheels = [DIST / name for name in WHEELS if "abi3" in name]
    assert '"is_abi3": true' in output(sys.executable, "-m", "abi3audit", "-S", "--report", *wheels)


def test_every_wheel_has_the_same_package_and_metadata():
    def described(name):
        with zipfile.ZipFile(DIST / name) as wheel:
            kept = (
                n for n in wheel.namelist() if re.search(r"\.py\w*$(?<!pyd)|METADATA|entry_", n)
            )
            return {each: wheel.read(each) for each in kept}

    first = described(WHEELS[0])
    assert "willrun/torch/__init__.py" in first
    assert all(described(name) == first for name in WHEELS[1:])


def test_the_sdist_holds_only_files_of_the_checkout():
    with tarfile.open(DIST / SDIST) as archive:
        names = {each.name.partition("/")[2] for each in archive if each.isfile()}
    assert names - set(output("git", "ls-files", cwd=ROOT).splitlines()) == {"PKG-INFO"}
