"""--since reports only what a change of a lock has made worse."""

import os

import pytest

from support.projects import gpu_files


@pytest.fixture
def bumped(project):
    """From CUDA 12 to 13, which drops sm_70."""
    project.publish("kernels", "1.0", gpu_files("kernels", "sm_70 sm_90", 124))
    project.publish("kernels", "2.0", gpu_files("kernels", "sm_75 sm_90", 130))
    project.locked("kernels==1.0").rename(project.folder / "old")
    project.locked("kernels==2.0")
    return project


def since(project, machines, *flags, old="old", new="uv.lock", **options):
    return project.run("check", new, "--since", old, "--on", machines, *flags, **options)


def test_it_says_what_got_worse(bumped):
    done = since(bumped, "v100,h100,mi300x", "--download")
    assert done.returncode == 1
    assert "no longer runs on v100\n" in done.stdout
    assert "needs driver 580.65.06, was 525.60.13, on h100\n" in done.stdout
    assert "kernels went from 1.0 to 2.0" in done.stdout
    assert "mi300x" not in done.stdout


def test_the_json_has_only_the_results_that_got_worse(bumped):
    flags = ("--download", "--since", bumped.folder / "old")
    report = bumped.report(bumped.lock, "v100,t4,h100@550.54.15,mi300x", *flags)
    assert [each["machine"] for each in report["results"]] == ["v100", "h100@550.54.15"]
    changes = {each["machine"]: each for each in report["since"]["regressions"]}
    assert [
        (name, each["was"], each["now"], each["least_driver"]) for name, each in changes.items()
    ] == [
        ("v100", "runs", "fails", None),
        ("t4", "runs", "runs", "580.65.06"),
        ("h100@550.54.15", "runs", "fails", "580.65.06"),
    ]
    assert changes["v100"]["packages"] == [{"name": "kernels", "was": "1.0", "now": "2.0"}]


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_newer_driver_alone_fails_only_when_strict(bumped, form):
    assert since(bumped, "h100", "--download", *form).returncode == 0
    assert since(bumped, "h100", "--strict", *form).returncode == 1


def test_what_failed_before_or_got_better_passes(bumped):
    done = since(bumped, "v100,h100,mi300x", "--download", old="uv.lock", new="old")
    assert (done.returncode, "nothing is worse" in done.stdout) == (0, True)


def test_the_old_lock_may_come_through_a_pipe(bumped):
    reader, writer = os.pipe()
    os.write(writer, (bumped.folder / "old").read_bytes())
    os.close(writer)
    done = since(bumped, "v100", "--download", old=f"/dev/fd/{reader}", pass_fds=[reader])
    os.close(reader)
    assert (done.returncode, "no longer runs" in done.stdout) == (1, True)


def test_an_old_lock_that_is_not_in_the_cache_is_no_pass(bumped):
    bumped.answer("v100")
    done = since(bumped, "v100")
    assert (done.returncode, "cannot be compared with old" in done.stdout) == (3, True)
    assert "nothing is worse" not in done.stdout


def test_two_requirements(bumped):
    done = since(bumped, "v100", old="pypi:kernels==1.0", new="pypi:kernels")
    assert (done.returncode, "no longer runs" in done.stdout) == (1, True)


def test_a_fleet_is_named_by_its_members(bumped, root):
    fleet = bumped.folder / "fleet"
    fleet.mkdir()
    for name, gpu in (("node1", "v100"), ("node2", "v100"), ("node3", "h100")):
        assert bumped.run("snapshot", "--on", gpu, "-o", fleet / f"{name}.json").returncode == 0
    done = since(bumped, "fleet/", "--download")
    assert done.returncode == 1
    assert "node[1-2])" in done.stdout.partition("no longer runs on")[2].splitlines()[0]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("missing", "uv.lock", "--since missing"),
        ("pyproject.toml", "uv.lock", "it is no pylock.toml"),
        ("old", ".", "this is neither"),
    ],
)
def test_what_is_no_lock_is_an_error(bumped, old, new, cause):
    done = since(bumped, "v100", old=old, new=new)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize("flags", [[], ["--strict"], ["--json"]])
def test_without_a_machine_any_generation_that_got_worse_fails(bumped, no_real_gpu, flags):
    assert bumped.run("check", "uv.lock", "--since", "old", "--download", *flags).returncode == 1
    assert bumped.run("check", "old", "--since", "old", *flags).returncode == 0


def test_an_old_failure_hides_no_new_one(bumped):
    bumped.publish("loader", "1.0", gpu_files("loader", "sm_70", needed=["libcublas.so.12"]))
    bumped.locked("loader", "kernels==1.0").rename(bumped.folder / "old")
    bumped.locked("loader", "kernels==2.0")
    done = since(bumped, "v100", "--download")
    assert (done.returncode, "fails for a further reason on v100" in done.stdout) == (1, True)
