"""willrun.exe under Wine, with adapters written into the registry and stand-in DLLs."""

import json
import subprocess

import pytest

from support import formats as f
from support import standins as s
from support.compilers import tool
from support.environments import Environment
from support.index import sha256_of, write_wheel
from support.program import ROOT, Answer, run, run_json
from support.roots import Devices
from support.standins import GIB
from support.wine import SCRIPT, drivers, started

PROGRAM = ROOT / "build/windows/willrun.exe"


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    if not PROGRAM.exists():
        pytest.skip("willrun.exe is not built; ./test --all builds it")
    with started(tmp_path_factory.mktemp("wine"), PROGRAM) as start:
        yield start


@pytest.fixture
def windows(wine, tmp_path):
    def discover(libraries, script=SCRIPT, *flags, **env):
        env |= drivers(tmp_path / "dlls", libraries, script)
        done = wine("devices", "--json", *flags, env=env)
        assert done.returncode == 0, done.stderr
        found = Devices(document=json.loads(done.stdout))
        found.env = env
        return found

    return discover


def test_the_adapter_list_alone(windows):
    found = windows("")
    assert found.document["host"]["os"] == "windows"
    assert found.column("arch") == ["sm_89", "gfx1100", "gfx1036", "tgl", "bmg"]
    assert found.column("pci") == [
        "0000:01:00.0",
        "0000:03:00.0",
        "0000:12:00.0",
        "0000:00:02.0",
        "0000:09:00.0",
    ]
    assert found.column("driver", "version") == [
        "560.94",
        "24.12.1",
        "31.0.24002.92",
        None,
        "32.0.101.6449",
    ]
    assert found.column("integrated") == [False, False, True, True, False]
    assert (found.all[0]["driver"]["level"], found.all[0]["memory"]["dedicated"]) == (
        "12.6",
        24 * GIB,
    )
    assert found.all[4]["features"]["flash_attention"] is False
    assert "0000:00:02.0 has no driver" in found.says("no-driver")
    assert "AMD" in found.says("unknown-order")


@pytest.mark.parametrize("hip", ["hip", "hip5"])
def test_the_four_dlls_join_the_adapters(windows, hip):
    found = windows(f"nvml cuda {hip} ze")
    assert found.column("compute_units") == [128, 84, 2, None, 20]
    assert found.column("visibility", "index") == [0, 1, 0, None, 0]
    assert found.column("memory", "free") == [23 * GIB, 19 * GIB, 11 * GIB, None, None]
    assert found.codes == ["no-driver"]


@pytest.mark.parametrize(("version", "caveat"), [(60140252, "before 6.2"), (60241134, "desktop")])
def test_hips_free_memory_is_marked(windows, version, caveat):
    memory = windows("hip", SCRIPT | {"hip.version": version}).all[1]["memory"]
    assert memory["free_reliable"] is False
    assert caveat in memory["free_caveat"]


def test_variables_on_windows(windows):
    found = windows(
        "hip", HSA_OVERRIDE_GFX_VERSION="10.3.0", ROCR_VISIBLE_DEVICES="0", hip_visible_devices="1"
    )
    assert found.all[1]["visibility"].items() >= {"index": 0, "arch": "gfx1100"}.items()
    assert found.all[2]["visibility"]["hidden_by"] == "HIP_VISIBLE_DEVICES"
    assert "Remove-Item Env:HSA_OVERRIDE_GFX_VERSION" in found.says("override-ignored")


def test_one_device_that_errors_does_not_lose_the_others(windows):
    found = windows("hip", SCRIPT | {"hipGetDevicePropertiesR0600.0": 101})
    assert found.column("compute_units")[1:3] == [84, None]
    assert found.column("visibility", "state")[1:3] == ["visible", "visible"]
    assert "device 0" in found.says("device-error")


@pytest.mark.parametrize(
    ("action", "code"),
    [("hang", "library-hung"), ("crash", "library-crashed"), ("print", "library-printed")],
)
def test_a_bad_dll_costs_only_its_own_facts(windows, action, code):
    found = windows("nvml hip", SCRIPT | {"nvmlInit_v2": action}, "--timeout", "6")
    assert "nvml.dll" in found.says(code)
    assert (len(found.all), found.all[1]["compute_units"]) == (5, 84)


def test_no_dll_is_loaded_from_the_current_folder(wine, tmp_path):
    env = s.install(tmp_path, "nvml", SCRIPT, windows=True) | {"WINEPATH": "."}
    assert (
        json.loads(wine("devices", "--json", env=env, cwd=tmp_path).stdout)["devices"][0]["uuid"]
        is None
    )


def test_snapshots_replay_on_the_other_os(wine, windows, root, tmp_path):
    live = windows("hip")
    assert wine("snapshot", "-o", "node é.json", env=live.env, cwd=tmp_path).returncode == 0
    assert Devices(tmp_path / "node é.json").all == live.all
    assert "dlls" not in (tmp_path / "node é.json").read_text()
    run("snapshot", "--on", root.amd(1, 3).nvidia(2, minor=0), "-o", tmp_path / "linux.json")
    there = wine("devices", "--json", "--on", "linux.json", cwd=tmp_path)
    assert json.loads(there.stdout) == run_json("devices", "--on", "linux.json", cwd=tmp_path)


def test_check_on_dlls_and_archives(wine, windows, put, tmp_path):
    env = windows("cuda").env
    dll = f.pe([(".nv_fatb", f.fatbin("sm_86", compress=True))], ["cudart64_12.dll"])
    put(dll, "dist/библиотека.dll")
    put(f.zip_of({"pkg/k.dll": dll}), "dist/k.whl")
    put(f.cuda_library("sm_86"), "linux/libk.so")

    def verdicts(*paths):
        return [
            result["verdict"]
            for result in json.loads(wine("check", "--json", *paths, env=env, cwd=tmp_path).stdout)[
                "results"
            ]
        ]

    assert set(verdicts("dist")) == {"fails"}
    put(f.pe(), "cudart64_12.dll")  # the current folder is searched too
    assert (
        verdicts("dist\\*.dll")
        == verdicts("dist\\k.whl")
        == verdicts("dist")
        == ["runs", "unused", "unused", "unused"]
    )
    assert set(verdicts("linux")) == {"fails"}
    assert json.loads(wine("inspect", "--json", "dist", cwd=tmp_path).stdout) == run_json(
        "inspect", "dist", cwd=tmp_path
    )
    missing = wine("inspect", "absent.dll")
    assert (missing.returncode, missing.stderr) == (
        2,
        "willrun: absent.dll: no such file or directory\n",
    )


def dll(path, source, *needs):
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = [] if "main(" in source else ["-shared"]
    command = [
        tool("x86_64-w64-mingw32-gcc-posix"),
        "-xc",
        "-",
        "-xnone",
        *kind,
        "-o",
        path,
        *needs,
    ]
    subprocess.run(command, input=source, text=True, check=True)
    return path


def test_dlls_are_found_as_wine_finds_them(wine, tmp_path):
    new = dll(tmp_path / "new/cudart64_12.dll", "int old_call() {} int new_call() {}")
    old = dll(tmp_path / "old/cudart64_12.dll", "int old_call() {}")
    # Not status 0 for success: Wine can exit with that after a crash, once its debugger has run.
    source = "int new_call(); int main() { new_call(); return 42; }"
    program = dll(tmp_path / "app/app.exe", source, new)

    def compare(*folders):
        env = {"WINEPATH": ";".join(f"Z:{folder}" for folder in folders)}
        document = json.loads(
            wine("check", program.parent, "--on", "sm_89", "--json", env=env).stdout
        )
        (result,) = document["results"]
        works = wine(env=env, program=program).returncode == 42
        assert (result["verdict"] == "runs") == works
        return result["findings"][0]

    assert compare()["code"] == "missing-library"
    assert compare(new.parent, old.parent)["code"] == "no-gpu-code"
    finding = compare(old.parent, new.parent)
    assert (finding["code"], "new_call" in finding["message"]) == ("missing-symbol", True)
    program.with_name(new.name).write_bytes(new.read_bytes())
    assert compare(old.parent)["code"] == "no-gpu-code"


# As CPython's dynload_win.c opens a module, from 3.8 on and before. Any further arguments are the
# folders that were passed to os.add_dll_directory.
IMPORTER = """
#include <windows.h>
int wmain(int count, wchar_t** words) {
  for (int i = 3; i < count; ++i) AddDllDirectory(words[i]);
  DWORD flags = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR;
  if (wcscmp(words[1], L"3.7") == 0) flags = LOAD_WITH_ALTERED_SEARCH_PATH;
  return LoadLibraryExW(words[2], NULL, flags) ? 42 : 1;
}
"""


@pytest.mark.parametrize("python", ["3.7", "3.11"])
@pytest.mark.parametrize("place", ["on PATH", "current folder", "beside it", "nowhere"])
def test_a_modules_dlls_are_found_as_python_finds_them(wine, tmp_path, python, place):
    def on_drive(path):
        return "Z:" + str(path).replace("/", "\\")

    importer = dll(tmp_path / "python/python.exe", IMPORTER, "-municode")
    venv = Environment(tmp_path / "env", windows=True, python=python)
    folders = {name: tmp_path / name for name in ("on PATH", "current folder", "nowhere")}
    folders["beside it"] = venv.site / "k"
    folders["current folder"].mkdir()
    runtime = dll(folders[place] / "cudart64_12.dll", "int call() {}")
    name = f"k/_C.cp{python.replace('.', '')}-win_amd64.pyd"
    octets = ",".join(map(str, f.fatbin("sm_89")))
    source = f'__attribute__((used, section(".nv_fatb"))) static const char code[] = {{{octets}}};'
    module = dll(venv.site / name, source + "int call(); int use() { return call(); }", runtime)
    venv.install("k", "1", {"k/__init__.py": "from . import _C", name: module})
    settings = {"env": {"WINEPATH": on_drive(folders["on PATH"])}, "cwd": folders["current folder"]}

    def imports(*added):
        arguments = [python, on_drive(module), *map(on_drive, added)]
        return wine(*arguments, program=importer, **settings).returncode == 42

    done = wine("check", on_drive(venv.folder), "--on", "sm_89", "--json", **settings)
    answer = Answer(json.loads(done.stdout)["results"][0])
    assert imports() == (place == "beside it" or (python == "3.7" and place != "nowhere"))
    if imports():
        assert answer.verdict == "runs"
    elif place == "nowhere":
        assert (answer.verdict, answer.codes[0]) == ("fails", "missing-library")
    else:
        assert (answer.verdict, answer.codes[0]) == ("unknown", "library-not-on-path")
        assert "os.add_dll_directory" in answer.fixes("library-not-on-path")
        assert "PATH" not in answer.fixes("library-not-on-path").replace(place, "")
        assert imports(folders[place])


@pytest.mark.parametrize(
    ("shell", "expected"),
    [
        ({}, "& 'Z:{}' -m pip install torch==2.8.0+cu129"),
        ({"PROMPT": "$P$G"}, '"Z:{}" -m pip install torch==2.8.0+cu129'),
    ],
)
def test_the_active_environment_and_its_shell(wine, tmp_path, shell, expected):
    venv = Environment(tmp_path / "my env", windows=True).torch("2.8.0+cpu")
    done = wine("--on", "sm_89", "--json", env={"VIRTUAL_ENV": f"Z:{venv.folder}"} | shell)
    (finding,) = json.loads(done.stdout)["results"][0]["findings"]
    assert finding["fixes"][0]["commands"][0].split(" --index-url ")[0] == expected.format(
        str(venv.python).replace("/", "\\")
    )


def test_run_reads_the_output_and_says_that_it_sees_no_more(wine, tmp_path):
    source = """#include <stdio.h>
    int main(int count, char** words) {
      puts(words[1]);
      fputs("no CUDA-capable device is detected", stderr);
      return 42;
    }"""
    done = wine("run", "--", f"Z:{dll(tmp_path / 'program.exe', source)}", 'a "b"')
    assert (done.returncode, done.stdout) == (42, 'a "b"\n')
    assert "the CUDA driver offers no GPU" in done.stderr
    assert "sees no more" in done.stderr


def test_a_lock_is_judged_from_local_wheels_and_then_from_the_cache(wine, tmp_path):
    files = {
        "k/__init__.py": "from . import _C",
        "k/_C.pyd": f.pe([(".nv_fatb", f.fatbin("sm_89"))]),
    }
    wheel = write_wheel(tmp_path, "k", "1.0", "py3-none-win_amd64", files=files)
    lock = tmp_path / "pylock.toml"
    lock.write_text(
        'lock-version = "1.0"\r\ncreated-by = "test"\r\n[[packages]]\r\nname = "k"\r\n'
        f'wheels = [{{path = "{wheel.name}", hashes = {{sha256 = "{sha256_of(wheel)}"}}}}]\r\n'
    )
    for _ in range(2):
        cache = {"WILLRUN_CACHE_DIR": f"Z:{tmp_path}/cache"}
        done = wine("check", f"Z:{lock}", "--on", "sm_89,sm_75", "--json", env=cache)
        assert [each["verdict"] for each in json.loads(done.stdout)["results"]] == ["runs", "fails"]
        wheel.unlink(missing_ok=True)
