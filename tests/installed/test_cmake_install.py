"""What `cmake --install` gives, used as its users would."""

import os
import re
from pathlib import Path

import pytest

from support import standins as s
from support.compilers import tool
from support.program import PROGRAM, ROOT, output, run

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after the install, so that nothing can lead back to where it was made."""
    folder = tmp_path_factory.mktemp("installed")
    output("cmake", "--install", PROGRAM.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "prefix")


@pytest.fixture(scope="module")
def library(prefix):
    return next(prefix.glob("lib*/libwillrun.so"))


def test_the_library_exports_its_header_and_needs_only_the_system(library, prefix):
    exported = {
        line.split()[-1] for line in output("nm", "-D", "--defined-only", library).splitlines()
    }
    assert exported == set(
        re.findall(r"(willrun_\w+)\(", (prefix / "include/willrun/willrun.h").read_text())
    )
    needed = re.findall(r"NEEDED.*\[(\w+)", output("readelf", "-d", library))
    assert set(needed) <= {"libc", "libm", "libisal", "ld"}


def test_the_c_example_through_pkg_config(library, backends, hopper, tmp_path):
    flags = output(
        tool("pkg-config"),
        "--cflags",
        "--libs",
        "willrun",
        env={"PKG_CONFIG_PATH": str(library.parent / "pkgconfig")},
    )
    program = tmp_path / "pick_backend"
    output(
        "cc",
        "-std=c99",
        *STRICT,
        ROOT / "examples/pick_backend.c",
        *flags.split(),
        f"-Wl,-rpath,{library.parent}",
        "-ldl",
        "-o",
        program,
    )
    assert output(program, *backends, env=hopper) == "found sm_90\nrunning on hopper\n"
    assert output(program, *backends) == "running on cpu\n"


def test_a_multithreaded_cpp_host_through_cmake(prefix, backends, hopper, tmp_path):
    lines = [
        "cmake_minimum_required(VERSION 3.22)",
        "project(host CXX)",
        "find_package(willrun 0.1 REQUIRED)",
        f'add_executable(host "{Path(__file__).with_name("embedder.cc")}")',
        "target_link_libraries(host willrun::willrun pthread)",
    ]
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    flags = f"-DCMAKE_CXX_FLAGS=-std=c++17 {' '.join(STRICT)}"
    output(
        "cmake",
        "-GNinja",
        "-S",
        tmp_path,
        "-B",
        tmp_path / "build",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        flags,
    )
    output("cmake", "--build", tmp_path / "build")

    def answers():
        return set(
            output(tmp_path / "build/host", backends[1], backends[0], env=hopper).splitlines()
        )

    error = "/no/such/build: no such file or directory"
    assert answers() == {f"sm_90 {79 << 30} 1 runs jit gpu {error}"}
    s.write_script(tmp_path / "drivers", {"nvmlInit_v2": "crash"})
    (answer,) = answers()
    assert answer.endswith(f"cpu crashed {error}")


def test_the_man_page_has_every_command_and_flag(prefix):
    page = output(
        tool("man"),
        "--warnings",
        "-l",
        prefix / "share/man/man1/willrun.1",
        env={"MANWIDTH": "200"},
    )
    for command in ("check", "pick", "why", "export"):
        assert f"WILLRUN {command}" in page
        assert all(flag in page for flag in re.findall(r"--[a-z-]+", run(command, "--help").stdout))


def test_completions_in_each_real_shell(prefix):
    def bash(*words):
        script = f'source "$0"; COMP_WORDS=("$@"); COMP_CWORD={len(words) - 1}; '
        script += '_willrun; echo "${COMPREPLY[@]}"'
        return output(
            "bash", "-c", script, prefix / "share/bash-completion/completions/willrun", *words
        ).split()

    def fish(*words):
        script = f"source {prefix}/share/fish/vendor_completions.d/willrun.fish; "
        script += f"complete -C '{' '.join(words)}'"
        env = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "HOME": str(prefix.parent)}
        return [
            line.split()[0]
            for line in output(tool("fish"), "-c", script, env=env, cwd=prefix).splitlines()
        ]

    def zsh(*words):
        # compadd works only inside the line editor, so this one prints what it is given.
        script = f"compadd() {{ print -l -- ${{(M)${{(P)2}}:#{words[-1]}*}} }}; "
        script += '_files() { }; words=("$@"); autoload _willrun; _willrun'
        return output(
            tool("zsh"),
            "-fc",
            script,
            "zsh",
            *words,
            env={"FPATH": f"{prefix}/share/zsh/site-functions"},
        ).split()

    for shell in (bash, fish, zsh):
        assert shell("willrun", "sna") == ["snapshot"]
        assert shell("willrun", "check", "--str") == ["--strict"]
        assert shell("willrun", "export", "lab") == ["labels"]
