"""What the real packagers make."""

import subprocess

import specimens
from support import formats as f
from support.program import assert_verdicts, check, files

LIBRARY = f.cuda_library("sm_80")


def call(*command, cwd):
    subprocess.run(command, cwd=cwd, check=True, capture_output=True)


def test_pyinstaller(put, tmp_path):
    python = specimens.python_with("pyinstaller==6.22.3")
    put("print(1)\n", "app.py")
    put(f.cubin(80), "k.cubin")
    command = [python, "-m", "PyInstaller", "app.py"]
    call(*command, "--onefile", "--name=one", "--add-data=k.cubin:kernels", cwd=tmp_path)
    assert "kernels/k.cubin" in files(tmp_path / "dist/one")
    assert_verdicts(tmp_path / "dist/one", runs="sm_80", fails="sm_75")
    call(*command, "--onedir", cwd=tmp_path)
    answer = check(tmp_path / "dist/app/app", "sm_80")
    assert answer.verdict == "unknown"
    assert "check its folder" in answer["unread-file"]["message"]


def test_makeself(put, tmp_path):
    script = specimens.from_debian("makeself", "makeself")
    header = specimens.from_debian("makeself", "makeself-header.sh")
    put(LIBRARY, "build/libk.so")
    for flag in ("--gzip", "--nocomp", "--base64"):
        call("sh", script, "--header", header, flag, "build", "k.run", "k", "true", cwd=tmp_path)
        answer = check(tmp_path / "k.run", "sm_80")
        assert answer.verdict == "unknown"
        assert "makeself" in answer["unread-file"]["message"]
