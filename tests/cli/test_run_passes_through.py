"""Under `willrun run` a command behaves as it does by itself, which is the oracle."""

import fcntl
import os
import pty
import select
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.linked import link
from support.program import PROGRAM, environment, run
from support.watched import Watched, under_willrun

PYTHON = [sys.executable, "-S", "-c"]
PATIENCE = 60


def outcome(command, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "input": b"a\0\xff"} | options
    done = subprocess.run(command, env=environment(), timeout=PATIENCE, check=False, **options)
    return (
        128 - done.returncode if done.returncode < 0 else done.returncode,
        done.stdout,
        done.stderr,
    )


def wait_until(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return "Z"


@pytest.mark.parametrize(
    "script",
    [
        "cat; echo no >&2; exit 7",
        "kill -TERM $$",
        "kill -KILL $$",
        "kill -TRAP $$",
        "env | sort; ls /proc/self/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status",
        "head -c 700000 /dev/zero | tr '\\0' '\\377'",
        "for i in $(seq 200); do /bin/true & done; wait; printf '%s\\n' \"$@\"",
        "exec >&- 2>&-; exit 5",
    ],
)
def test_input_output_and_status(script):
    command = ["sh", "-c", script, "sh", "--on", "", "a b", "--", "--help"]
    assert outcome(under_willrun(*command)) == outcome(command)


def test_two_streams_to_one_place_keep_their_order():
    command = ["sh", "-c", "for i in $(seq 2000); do echo $i; echo -$i >&2; done"]
    merged = {"stderr": subprocess.STDOUT}
    assert outcome(under_willrun(*command), **merged) == outcome(command, **merged)


def test_a_reader_that_leaves_ends_the_command():
    with subprocess.Popen(under_willrun("yes"), stdout=subprocess.PIPE, env=environment()) as yes:
        yes.stdout.close()
        assert yes.wait(PATIENCE) == 128 + signal.SIGPIPE


def test_many_threads_may_load_libraries_at_once(tmp_path):
    source = """#include <dlfcn.h>
    #include <thread>
    #include <unistd.h>
    #include <vector>
    int main(int, char** paths) {
      std::vector<std::thread> threads;
      for (int i = 0; i < 8; ++i) threads.emplace_back([=] {
        for (int round = 0; round < 50; ++round) {
          void* library = dlopen(paths[1], RTLD_NOW);
          if (!library || dlsym(library, "no") || dlopen("libno.so", RTLD_NOW)) _exit(1);
          dlclose(library);
        }
      });
      for (auto& each : threads) each.join();
      std::thread([] { execlp("echo", "echo", "replaced", nullptr); }).join();
    }"""
    program, library = link(tmp_path / "program", source), link(tmp_path / "libk.so")
    watched = Watched(program, library)
    assert (watched.status, watched.output, watched.errors) == (0, "replaced\n", "")
    assert library in watched.libraries()


def test_memory_does_not_follow_the_output():
    def peak(count):
        script = f"yes 'step 1 loss 2' | head -n {count}; echo cudaErrorNoDevice; seq 300000; false"
        command = ["/usr/bin/time", "-q", "-f", "%M", *under_willrun("sh", "-c", script)]
        env = environment({"ASAN_OPTIONS": "quarantine_size_mb=1"})
        done = subprocess.run(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=env, check=False
        )
        assert f"line {count + 1}  cudaErrorNoDevice".encode() in done.stderr
        return int(done.stderr.split()[-1])

    assert peak(2_000_000) < peak(200_000) + 8_000


@contextmanager
def started(script, **options):
    """The script prints a line when it is ready."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = under_willrun(*PYTHON, script)
    with subprocess.Popen(
        command, env=environment(), start_new_session=True, **pipes, **options
    ) as process:
        try:
            yield process, process.stdout.readline()
        finally:
            process.kill()


# The scripts poll, since Python puts off the handler of a signal that comes just before a read.
COUNTS_SIGNALS = """import os, select, signal, sys
for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGABRT):
    signal.signal(each, lambda number, _: os.write(1, b"%d\\n" % number))
print(os.getpid(), flush=True)
while not select.select([0], [], [], 0.01)[0]:
    pass
sys.stdin.readline()"""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_arrives_once(send):
    with started(COUNTS_SIGNALS) as (process, _):
        for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGABRT):
            send(process.pid, each)
            assert process.stdout.readline() == f"{each:d}\n"
        assert (process.communicate("\n", PATIENCE)[0], process.returncode) == ("", 0)


def test_the_command_ends_with_a_willrun_that_is_killed():
    with started(COUNTS_SIGNALS) as (process, pid):
        process.kill()
        wait_until(lambda: state_of(int(pid)) == "Z")


def test_a_daemon_goes_on_unwatched_and_can_still_write(tmp_path):
    daemon = (
        "import sys; sys.stdin.readline(); import ctypes; print(open('/proc/self/status').read())"
    )
    script = f"import subprocess; subprocess.Popen({[*PYTHON, daemon]}); print()"
    with started(script) as (process, _):
        assert process.wait(PATIENCE) == 0
        assert "TracerPid:\t0\n" in process.communicate("\n", PATIENCE)[0]


class Terminal:
    def __init__(self, command):
        self.pid, self.master = pty.fork()
        if self.pid == 0:
            # A suite that was started in the background ignores these.
            for each in (signal.SIGINT, signal.SIGTSTP, signal.SIGHUP):
                signal.signal(each, signal.SIG_DFL)
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 30, 91, 0, 0))
            os.execve(command[0], command, environment({"PS1": "ready>", "TERM": "xterm"}))
        self.seen = b""

    def type(self, keys):
        os.write(self.master, keys)

    def expect(self, text):
        while text not in self.seen:
            assert select.select([self.master], [], [], PATIENCE)[0], self.seen
            self.seen += os.read(self.master, 4096)
        before, _, self.seen = self.seen.partition(text)
        return before

    def status(self):
        wait_until(lambda: state_of(self.pid) == "Z")
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        os.close(self.master)
        return status


def test_a_terminal_stays_one():
    script = """import os, signal, termios, time, tty
widths = []
signal.signal(signal.SIGWINCH, lambda *_: widths.append(os.get_terminal_size(1).columns))
print([os.isatty(each) for each in range(3)], os.get_terminal_size(1).columns)
while 120 not in widths:
    time.sleep(0.01)
print("now", widths[-1])
print("hello", input())
before = termios.tcgetattr(1)
tty.setcbreak(1)
print("key?")
print(os.read(0, 1))
termios.tcsetattr(1, termios.TCSANOW, before)"""
    terminal = Terminal(under_willrun(*PYTHON, script))
    assert terminal.expect(b" 91\r\n") == b"[True, True, True]"
    fcntl.ioctl(terminal.master, termios.TIOCSWINSZ, struct.pack("4H", 30, 120, 0, 0))
    terminal.expect(b"now 120\r\n")
    terminal.type(b"you\n")
    terminal.expect(b"hello you\r\n")
    terminal.expect(b"key?\r\n")
    terminal.type(b"q")
    assert terminal.expect(b"b'q'\r\n") == b""
    assert terminal.status() == 0


def test_ctrl_c_leaves_no_child():
    script = """import signal, subprocess, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
print(subprocess.Popen(["sleep", "600"], start_new_session=True).pid, "is the worker")
time.sleep(600)"""
    terminal = Terminal(under_willrun(*PYTHON, script))
    worker = int(terminal.expect(b" is the worker"))
    terminal.type(b"\x03")
    terminal.expect(b"KeyboardInterrupt")
    assert (terminal.status(), state_of(worker)) == (130, "Z")


def test_ctrl_c_stops_the_script_around_it():
    script = f"for i in 1 2; do {PROGRAM} run -- sh -c 'echo started; exec sleep 600'; done"
    terminal = Terminal([shutil.which("bash"), "-c", script])
    terminal.expect(b"started")
    terminal.type(b"\x03")
    assert terminal.status() == -signal.SIGINT


def test_a_pager_gets_its_keys(put):
    if not shutil.which("more"):
        pytest.skip("more is not installed")
    text = put("a line\n" * 500, "long text")
    terminal = Terminal(under_willrun("sh", "-c", f"more '{text}'; echo left"))
    terminal.expect(b"--More--")
    terminal.type(b"q")
    terminal.expect(b"left")
    assert terminal.status() == 0


def test_output_that_is_lost_is_an_error():
    with Path("/dev/full").open("wb") as full:
        status, _, errors = outcome(under_willrun("echo", "hi"), stdout=full)
    assert (status, b"No space left" in errors) == (1, True)


def test_ctrl_z_and_fg():
    terminal = Terminal([shutil.which("bash"), "--norc", "-i"])
    terminal.expect(b"ready>")
    terminal.type(f"{PROGRAM} run -- sh -c 'echo $((6*7)); read a; exit $a'\n".encode())
    terminal.expect(b"42\r\n")
    terminal.type(b"\x1a")
    terminal.expect(b"Stopped")
    terminal.expect(b"ready>")
    terminal.type(b"fg; exit\n")
    terminal.expect(b"exit $a'\r\n")
    terminal.type(b"9\n")
    assert terminal.status() == 9


@pytest.mark.skipif(
    os.geteuid() != 0, reason="only root can make a setuid program for another user"
)
def test_a_setuid_program_keeps_its_privileges():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        willrun, whoami = (shutil.copy(each, folder) for each in (PROGRAM, shutil.which("id")))
        Path(whoami).chmod(0o4755)
        command = ["sh", "-c", f"{whoami} -u; id -u"]
        alone = outcome(command, user=4000, cwd="/")
        if alone[1] != b"0\n4000\n":
            pytest.skip("the temporary folder does not honour setuid")
        assert outcome([willrun, "run", "--", *command], user=4000, cwd="/") == alone


def test_where_it_may_not_trace_it_says_so_and_reads_the_output(tmp_path):
    source = """#include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int main(int, char** words) {
      sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                             BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ptrace, 0, 1),
                             BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | 1),
                             BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
      sock_fprog filter{4, rules};
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
      execv(words[1], words + 1);
    }"""
    command = under_willrun("sh", "-c", "echo cudaErrorNoDevice; exit 4")
    done = subprocess.run(
        [link(tmp_path / "sandbox", source), *command],
        env=environment({"ASAN_OPTIONS": "detect_leaks=0"}),  # that check uses ptrace too
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stdout) == (4, "cudaErrorNoDevice\n")
    assert "ptrace was refused" in done.stderr
    assert "the CUDA driver offers no GPU" in done.stderr


def test_bad_input_is_refused_before_anything_runs(tmp_path):
    command = ["--", "touch", tmp_path / "started"]
    for arguments, cause in (
        ([], "needs a command"),
        (["touch", "x"], "two dashes"),
        (["--on", "h1000", *command], "unknown GPU"),
        (["--os", "beos", *command], "unknown --os"),
        (["--report", tmp_path / "no/report.json", *command], "report.json"),
    ):
        done = run("run", *arguments)
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert not (tmp_path / "started").exists()
    for program, status in ((tmp_path / "gone", 127), (tmp_path, 126)):
        seen, _, errors = outcome(under_willrun(program))
        assert (seen, f"cannot start {program}".encode() in errors) == (status, True)
