"""What `willrun run` sees of a command, and makes of it. The real loader is the oracle."""

import os
import platform
import signal
import subprocess
import sys

import pytest

from support import formats as f
from support import standins as s
from support.environments import TORCH_28, Environment
from support.linked import link, require_absent, traced
from support.program import environment
from support.watched import Watched, under_willrun

ON_H100 = ("--on", "h100")
# It tries each library in turn, and like ollama goes on without those that fail.
LOADER = """#include <dlfcn.h>
#include <stdio.h>
int main(int count, char** paths) {
  for (int i = 1; i < count; ++i) {
    void* library = dlopen(paths[i], RTLD_NOW);
    puts(library ? "loaded" : "using the CPU");
    void (*work)() = library ? (void (*)())dlsym(library, "work") : 0;
    if (work) work();
    if (library) dlclose(library);
  }
}"""


@pytest.fixture(scope="module")
def loader(tmp_path_factory):
    return link(tmp_path_factory.mktemp("bin") / "loader", LOADER)


@pytest.fixture
def gpu(tmp_path, no_real_gpu):
    """The variables that give this machine an H100."""
    cards = [s.nvidia_gpu(1)]
    return s.install(tmp_path / "driver", "nvml cuda", s.nvml(cards) | s.cuda(cards))


def test_it_sees_what_the_loader_maps_in_every_child(tmp_path, loader):
    helper = link(tmp_path / "other/libhelper.so")
    library = link(tmp_path / "lib/libk.so", needs=[helper], runpath=str(helper.parent))
    watched = Watched("sh", "-c", f"(cd {tmp_path}; env -i {loader} lib/libk.so) | cat")
    expected = {library, *traced(library).values(), *traced(loader).values()}
    assert expected <= {path.resolve() for path in watched.libraries()}
    assert (watched.status, watched.errors, watched.failed_loads()) == (0, "", [])


def test_a_program_for_musl(tmp_path):
    library = link(tmp_path / "libk.so", targets="sm_80", musl=True)
    watched = Watched(link(tmp_path / "loader", LOADER, musl=True), library, flags=ON_H100)
    assert watched.codes == ["no-code-for-device"]


def test_only_the_back_end_that_was_chosen_is_judged(tmp_path, loader):
    old = link(tmp_path / "cuda_v12/libggml-cuda.so", targets="sm_61 sm_90")
    new = link(tmp_path / "cuda_v13/libggml-cuda.so", targets="sm_90")
    on = ("--on", "gtx1080")
    watched = Watched(loader, new, flags=on)
    assert (watched.status, watched.output, watched.verdicts) == (0, "loaded\n", ["fails"])
    assert f"{new} has no code for sm_61" in watched.errors
    assert Watched(loader, new, flags=(*on, "--gate")).status == 1
    for command in ([loader, old], ["sh", "-c", f"{loader} {new}; {loader} {old}"]):
        watched = Watched(*command, flags=(*on, "--gate"))
        assert (watched.status, watched.errors, watched.verdicts) == (0, "", ["runs"])


@pytest.mark.parametrize("flags", [(), ON_H100])
def test_a_silent_fallback_is_noticed_and_its_fix_works(tmp_path, loader, flags):
    gone = link(tmp_path / "elsewhere/libgone.so.3")
    library = link(tmp_path / "libk.so", needs=[gone], targets="sm_90")
    watched = Watched(loader, library, flags=flags)
    assert (watched.status, watched.output) == (0, "using the CPU\n")
    assert watched.failed_loads() == [
        {"name": gone.name, "error": "cannot open shared object file", "files": [str(library)]}
    ]
    assert (watched.codes, watched.told[0]["subject"]) == (["missing-library"], gone.name)
    assert "needs libgone.so.3" in watched.errors
    mended = Watched(loader, library, flags=flags, env={"LD_LIBRARY_PATH": str(gone.parent)})
    assert (mended.output, mended.errors) == ("loaded\n", "")


def test_a_symbol_that_stops_a_load_is_told_from_one_that_is_merely_looked_for(tmp_path, loader):
    broken = link(tmp_path / "libk.so", "void gone(); void f() { gone(); }", targets="sm_90")
    assert Watched(loader, broken, flags=ON_H100).codes == ["missing-symbol"]
    watched = Watched(loader, link(broken, targets="sm_90"), flags=ON_H100)
    assert (watched.errors, watched.failed_loads(), watched.verdicts) == ("", [], ["runs"])


def test_a_failure_that_no_file_shows_is_quoted(tmp_path, loader):
    source = '__attribute__((tls_model("initial-exec"))) __thread char big[1 << 20];'
    library = link(tmp_path / "libk.so", source + "char* f() { return big; }", targets="sm_90")
    watched = Watched(loader, library, flags=ON_H100)
    assert watched.codes == ["load-failed"]
    assert "cannot allocate memory in static TLS block" in watched.errors


def test_a_program_that_cannot_start(tmp_path):
    gone = link(tmp_path / "gone/libgone.so.3")
    watched = Watched(link(tmp_path / "program", "int main() {}", [gone], "sm_90"), flags=ON_H100)
    assert (watched.status, watched.codes) == (127, ["missing-library"])


def test_a_library_that_is_looked_for_by_name(tmp_path, loader):
    require_absent("libcublas.so.12", "libamdhip64.so.5")
    watched = Watched(loader, "libamdhip64.so.5", "libcublas.so.12", "libno.so", flags=ON_H100)
    assert [each["subject"] for each in watched.told] == ["libcublas.so.12"]
    other = link(tmp_path / "libcublas.so.11")
    assert Watched(loader, "libcublas.so.12", other, flags=ON_H100).errors == ""


def test_a_gpu_that_the_command_hides_from_itself(tmp_path, loader, gpu):
    library = link(tmp_path / "libk.so", targets="sm_90")
    assert Watched(loader, library, env=gpu).errors == ""
    assert Watched("env", "CUDA_VISIBLE_DEVICES=", "true", env=gpu).errors == ""
    watched = Watched("env", "CUDA_VISIBLE_DEVICES=", loader, library, env=gpu)
    assert watched.codes == ["hidden-by-variable"]
    assert "env succeeded, but it may not have used the GPU" in watched.errors


def test_a_stub_that_the_command_gives_itself(tmp_path, loader, gpu):
    source = '#include <cstdio>\nextern "C" void work() { puts("CUDA driver is a stub library"); }'
    (tmp_path / "libcuda.so.1").symlink_to(link(tmp_path / "stubs/libcuda.so", source))
    watched = Watched("env", f"LD_LIBRARY_PATH={tmp_path}", loader, "libcuda.so.1", env=gpu)
    assert (watched.status, watched.codes[0]) == (0, "stub-library")


def test_the_output_is_read_as_why_reads_it(tmp_path, gpu):
    source = """#include <cstdio>
    #include <cstdlib>
    extern "C" void work() { puts("no kernel image is available for execution"); exit(3); }"""
    library = link(tmp_path / "libk.so", source, targets="sm_75")
    watched = Watched(link(tmp_path / "loader", LOADER), library, env=gpu)
    (error,) = watched.report["recognised"]
    assert (watched.status, error["id"], error["findings"][0]["file"]) == (
        3,
        "no-kernel-image",
        str(library),
    )
    assert Watched("echo", "CUDA out of memory. Tried to allocate", env=gpu).errors == ""


HANDLER = """#include <csignal>
#include <cstdio>
#include <cstring>
#include <unistd.h>
static void again(int number) { signal(number, SIG_DFL); raise(number); }
static void give_up(int) { dprintf(2, "SIGILL: illegal instruction\\n"); _exit(2); }
"""


@pytest.mark.parametrize(
    ("body", "status", "subject"),
    [
        ("*(volatile int*)0 = 1;", 139, "SIGSEGV"),
        ("signal(SIGSEGV, again); *(volatile int*)0 = 1;", 139, "SIGSEGV"),
        ('char* volatile text = 0; printf("%zu", strlen(text));', 139, "SIGSEGV"),
        ('void (*volatile call)() = 0; call(); puts("");', 139, "SIGSEGV"),
        ('asm(".long 0xffffffff");', 132, "SIGILL"),
        ('signal(SIGILL, give_up); asm(".long 0xffffffff");', 2, "SIGILL"),
    ],
)
def test_a_crash_is_placed_in_its_library(tmp_path, loader, body, status, subject):
    library = link(tmp_path / "libbad.so", f'{HANDLER} extern "C" void work() {{ {body} }}')
    watched = Watched(loader, library, cwd=tmp_path)
    (crash,) = watched.told
    assert (watched.status, crash["code"], crash["subject"]) == (status, "crashed", subject)
    assert (crash["file"], str(library) in watched.errors) == (str(library), True)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="its instruction is of x86-64")
def test_a_crash_names_the_instruction_set(tmp_path, loader):
    # Of AVX-512ER, which only the Xeon Phi had.
    source = 'extern "C" void work() { asm(".byte 0x62, 0xf2, 0x7d, 0x48, 0xc8, 0xc0"); }'
    watched = Watched("sh", "-c", f"{loader} {link(tmp_path / 'libk.so', source)}", cwd=tmp_path)
    assert (watched.status, "AVX-512" in watched.told[0]["message"]) == (132, True)


def test_a_fault_that_is_handled_is_no_crash(tmp_path):
    source = """#include <csetjmp>
    #include <csignal>
    sigjmp_buf back;
    int main() {
      signal(SIGILL, [](int) { siglongjmp(back, 1); });
      if (!sigsetjmp(back, 1)) asm(".long 0xffffffff");
      return 1;
    }"""
    watched = Watched(link(tmp_path / "probe", source))
    assert (watched.status, watched.errors) == (1, "")
    assert Watched("sh", "-c", "kill -SEGV $$", cwd=tmp_path).report["signal"] == signal.SIGSEGV


@pytest.fixture
def real_venv(tmp_path):
    venv = Environment(tmp_path / "env", python="{}.{}".format(*sys.version_info))
    venv.python.unlink()
    venv.python.symlink_to(os.path.realpath(sys.executable))
    with (venv.folder / "pyvenv.cfg").open("a") as settings:
        settings.write(f"home = {venv.python.resolve().parent}\n")
    return venv


def install(venv, name, **libraries):
    """A package that loads the library `main` on import, and any other through load()."""
    files = {f"{name}/lib{part}.so": path for part, path in libraries.items()}
    entry = "import ctypes\nload = lambda part: ctypes.CDLL(f'{__path__[0]}/lib{part}.so')\n"
    venv.install(name, "1", files | {f"{name}/__init__.py": entry + "load('main')\n"})


def test_of_an_environment_only_what_was_loaded_is_judged(real_venv):
    for name, main, extra in (("good", "sm_90", "sm_80"), ("bad", "sm_80", "sm_80")):
        parts = {"main": main, "extra": extra}
        install(
            real_venv,
            name,
            **{k: link(real_venv.site / name / f"lib{k}.so", targets=v) for k, v in parts.items()},
        )
    assert real_venv.answer("h100").verdict == "fails"
    watched = Watched(real_venv.python, "-c", "import good", flags=ON_H100)
    assert (watched.errors, watched.verdicts) == ("", ["runs"])
    assert [each["name"] for each in watched.report["results"][0]["packages"]] == ["good"]
    watched = Watched(real_venv.python, "-c", "import good; good.load('extra')", flags=ON_H100)
    assert [(each["package"], each["file"]) for each in watched.told] == [
        ("good", "good/libextra.so")
    ]


def test_kernels_outside_the_environment_count(real_venv, tmp_path):
    install(real_venv, "k", main=link(real_venv.site / "k/libmain.so", targets="sm_90"))
    blob = link(tmp_path / "hub/blobs/3f2a", targets="sm_80")
    cached = tmp_path / "hub/ops.so"
    cached.symlink_to(blob)
    script = f"import ctypes, k; ctypes.CDLL({str(cached)!r})"
    watched = Watched(real_venv.python, "-c", script, flags=ON_H100)
    assert (watched.verdicts, watched.told[0]["file"]) == (["runs", "fails"], str(cached))


def test_a_system_library_that_only_links_a_gpu_api_does_not(real_venv, tmp_path):
    install(real_venv, "k", main=link(real_venv.site / "k/libmain.so", targets="sm_90"))
    api = link(tmp_path / "lib/libOpenCL.so.1")
    codec = link(tmp_path / "lib/libavutil.so.57", needs=[api], runpath="$ORIGIN")
    script = f"import ctypes, k; ctypes.CDLL({str(codec)!r})"
    watched = Watched(real_venv.python, "-c", script, flags=ON_H100)
    assert (watched.verdicts, watched.errors) == (["runs"], "")


def test_a_cpu_build_of_torch_beside_a_gpu(real_venv, gpu):
    library = link(real_venv.site / "torch/lib/libtorch_cpu.so")
    real_venv.torch("2.8.0+cpu", more={"torch/lib/libtorch_cpu.so": library})
    script = f"import ctypes; ctypes.CDLL({str(library)!r})"
    watched = Watched(real_venv.python, "-c", script, env=gpu)
    assert (watched.status, watched.codes) == (0, ["cpu-only-torch"])
    assert real_venv.pip("install") in watched.errors
    assert Watched(real_venv.python, "-c", "pass", env=gpu).errors == ""
    assert Watched(real_venv.python, "-c", script).errors == ""


def test_a_traceback_brings_in_its_package(real_venv):
    real_venv.torch("2.8.0+cu128", f.cuda_library(TORCH_28), cuda="12.8")
    library = link(
        real_venv.site / "k/libmain.so", "void gone(); void f() { gone(); }", (), "sm_90"
    )
    install(real_venv, "k", main=library)
    watched = Watched(real_venv.python, "-c", "import k", flags=ON_H100)
    (error,) = watched.report["recognised"]
    assert (watched.status, error["findings"][0]["package"]) == (1, "k")
    assert [each["name"] for each in watched.report["results"][0]["packages"]] == ["k"]


def test_a_bug_report_holds_none_of_the_command():
    script = "echo hf_abc cudaErrorNoDevice hunter2; exit 1"
    command = under_willrun("sh", "-c", script, flags=("--format", "markdown"))
    errors = subprocess.run(
        command, env=environment(), capture_output=True, text=True, check=False
    ).stderr
    assert "cudaErrorNoDevice" in errors
    assert not any(secret in errors for secret in ("hf_abc", "hunter2"))


def test_a_package_without_gpu_code_is_held_to_the_named_system(real_venv):
    source = "#include <unistd.h>\nint work() { return close_range(9, 9, 0); }"  # of glibc 2.34
    install(real_venv, "plain", main=link(real_venv.site / "plain/libmain.so", source))
    install(real_venv, "k", main=link(real_venv.site / "k/libmain.so", targets="sm_90"))
    for system, verdict in (("rhel8", "fails"), ("ubuntu24.04", "runs")):
        flags = (*ON_H100, "--os", system)
        assert Watched(real_venv.python, "-c", "import plain, k", flags=flags).verdicts == [verdict]


def test_talk_of_a_crash_is_none():
    assert Watched("sh", "-c", "echo 'a segmentation fault is this'; exit 1").errors == ""
