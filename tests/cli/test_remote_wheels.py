"""A wheel at a URL is judged like the same file on the disk, and pick chooses among them."""

import pytest

from support import formats as f
from support.index import sha256_of
from support.projects import gpu_files


@pytest.fixture
def wheels(project):
    optional = {
        "kernels/__init__.py": "from . import _C\ndef fast():\n    from . import _fast\n",
        "kernels/_fast.abi3.so": f.cuda_library("sm_90"),
    }
    return [
        project.publish("kernels", "1.0+cu124", gpu_files("kernels", "sm_70 sm_90") | optional),
        project.publish("kernels", "1.0+cu130", gpu_files("kernels", "sm_75 sm_90", 130)),
    ]


def without_paths(report):
    assert not report["errors"]
    return [(each["verdict"], each["least_driver"], each["findings"]) for each in report["results"]]


@pytest.mark.parametrize("flags", [[], ["--os", "windows"]])
def test_it_gets_the_answer_of_the_file(project, wheels, flags):
    for wheel in wheels:
        machines = "v100,a100,h100@550.54.15,mi300x"
        remote = project.report(project.index.url_of(wheel), machines, *flags)
        local = without_paths(project.report(wheel, machines, *flags))
        assert without_paths(remote) == local


def test_a_hash_in_the_url_is_checked_and_saves_a_second_download(project, wheels):
    url = project.index.url_of(wheels[0])
    done = project.run("check", f"{url}#sha256={'0' * 64}", "--on", "v100")
    assert (done.returncode, sha256_of(wheels[0]) in done.stderr) == (2, True)
    for expects_requests in (True, False):
        project.index.requests.clear()
        done = project.run("check", f"{url}#sha256={sha256_of(wheels[0])}", "--on", "v100")
        assert (done.returncode, bool(project.index.requests)) == (0, expects_requests)


def test_a_url_of_anything_else_is_an_error(project):
    done = project.run("check", project.index.simple, "--on", "v100")
    assert (done.returncode, "that of a wheel" in done.stderr) == (2, True)


def test_pick_among_urls_prints_one_without_its_login(project, wheels):
    project.index.login = ("me", "s3cret")
    urls = [project.index.url_of(each) for each in wheels]
    for machine, best in (("v100", urls[0]), ("h100", urls[1])):
        done = project.run("pick", *map(project.index.with_login, urls), "--on", machine)
        assert done.stdout == best.replace("://", "://***@") + "\n"
        assert "s3cret" not in done.stderr


def test_pick_among_locks(project, wheels):
    for label in ("cu124", "cu130"):
        project.locked(f"kernels==1.0+{label}")
        project.uv("export", "-o", f"pylock.{label}.toml")
    for machine, best in (("v100", "cu124"), ("h100", "cu130"), ("h100@550.54.15", "cu124")):
        locks = ("pylock.cu124.toml", "pylock.cu130.toml")
        done = project.run("pick", *locks, "--on", machine, "--download")
        assert (done.returncode, done.stdout) == (0, f"pylock.{best}.toml\n")
