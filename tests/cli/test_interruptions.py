"""When the world changes under a command, it ends cleanly and leaves nothing behind."""

import os
import resource
import signal
import subprocess
import time

import pytest

from support import formats as f
from support import standins as s
from support.linked import link
from support.program import PROGRAM, environment, run


def heed_ctrl_c():
    """A shell's background job ignores it, and so would the program."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def start(*arguments, env=None, **options):
    options["preexec_fn"] = heed_ctrl_c
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    return subprocess.Popen([PROGRAM, *arguments], env=environment(env), **options)


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def preloading(tmp_path, source):
    """The variables under which the program calls these in place of the C library's functions."""
    headers = "#include <csignal>\n#include <sys/syscall.h>\n#include <unistd.h>\n"
    return {"LD_PRELOAD": str(link(tmp_path / "tools/libshim.so", headers + source))}


def test_a_file_that_shrinks_while_it_is_read(put, tmp_path):
    path = put(f.cuda_library("sm_80", filler=1 << 20))
    shrinking = f"""extern "C" ssize_t pread(int file, void* to, size_t size, off_t at) {{
      if (at > 0) truncate("{path}", 100);
      return syscall(SYS_pread64, file, to, size, at);
    }}"""
    done = run("inspect", path, env=preloading(tmp_path, shrinking))
    assert (done.returncode, done.stdout) == (2, "")
    assert "the file shrank" in done.stderr


@pytest.mark.parametrize("is_ignored", [False, True])
def test_a_closed_pipe(is_ignored):
    reader, writer = os.pipe()
    os.close(reader)
    process = start("devices", "--on", "h100", stdout=writer, restore_signals=not is_ignored)
    os.close(writer)
    said = process.communicate()[1]
    if is_ignored:
        assert (process.returncode, said) == (2, "willrun: cannot write the results: broken pipe\n")
    else:
        assert (process.returncode, said) == (-signal.SIGPIPE, "")


@pytest.mark.parametrize("command", [["snapshot"], ["export", "labels"]])
def test_a_disk_that_fills_keeps_the_older_file(put, command):
    def leave_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    older = put("older", "out/file")
    done = run(*command, "--on", "h100", "-o", older, preexec_fn=leave_little_room)
    assert done.returncode == 2
    assert "file too large" in done.stderr
    assert (list(older.parent.iterdir()), older.read_text()) == ([older], "older")


def test_ctrl_c_while_saving_leaves_no_draft(put, tmp_path):
    older = put("older", "out/node.json")
    interrupting = 'extern "C" int fsync(int) { return raise(SIGINT); }'
    process = start("snapshot", "--on", "h100", "-o", older, env=preloading(tmp_path, interrupting))
    process.communicate()
    assert process.returncode == -signal.SIGINT
    assert list(older.parent.iterdir()) == [older]
    assert run("devices", "--on", older).returncode == 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_hanging_probe_ends_with_the_program(tmp_path, no_real_gpu, stop):
    variables = s.install(tmp_path, "nvml", s.nvml([s.nvidia_gpu(1)]) | {"nvmlInit_v2": "hang"})
    process = start("devices", env=variables)
    wait_for(lambda: s.probes_still_running(tmp_path))
    process.send_signal(stop)
    process.communicate()
    wait_for(lambda: not s.probes_still_running(tmp_path))
    assert process.returncode == -stop


def test_the_program_imports_no_function_of_the_network():
    imports = subprocess.check_output(["nm", "-D", "--undefined-only", PROGRAM], text=True)
    names = {line.split()[-1].partition("@")[0] for line in imports.splitlines()}
    assert "pread" in names or "pread64" in names
    assert names.isdisjoint({"socket", "connect", "getaddrinfo", "gethostbyname", "sendto"})
