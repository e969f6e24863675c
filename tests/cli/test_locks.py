"""A lock file is judged as the environment that uv installs from it."""

import io
import json
import re
import tarfile

import pytest

from support import formats as f
from support.linked import link, load_error
from support.program import Answer
from support.projects import ABI3, LINUX, PYTHON, gpu_files, line_at

MACHINES = "v100,t4,h100,h100@535.104.05,mi300x"


def causes(report):
    return [
        (
            result["machine"],
            result["verdict"],
            result["least_driver"],
            result["packages"],
            [(each["code"], each["package"]) for each in result["findings"]],
        )
        for result in report["results"]
    ]


def publish_source(project, name, requires=()):
    """With static metadata, so that uv can lock it without a build."""
    lines = ["Metadata-Version: 2.2", f"Name: {name}", "Version: 1.0"]
    text = "\n".join([*lines, *(f"Requires-Dist: {each}" for each in requires), ""]).encode()
    stem = f"{name.replace('-', '_')}-1.0"
    with tarfile.open(project.wheels / f"{stem}.tar.gz", "w:gz") as archive:
        entry = tarfile.TarInfo(f"{stem}/PKG-INFO")
        entry.size = len(text)
        archive.addfile(entry, io.BytesIO(text))


@pytest.fixture
def served(project):
    project.publish("kernels", "2.0", gpu_files("kernels", "sm_75 sm_90", 130))
    project.publish("server", "1.0", requires=["kernels"])
    project.locked("server")
    return project


@pytest.mark.parametrize("form", ["uv.lock", "pylock.toml", "requirements.txt"])
def test_it_gets_the_answer_of_the_installed_environment(served, form):
    if form != "uv.lock":
        served.uv("export", "--format", form, "-o", form)
    report = served.report(served.folder / form, MACHINES, "--download")
    assert [each[1] for each in causes(report)] == ["fails", "runs", "runs", "fails", "fails"]
    assert causes(report) == causes(served.report(served.installed(), MACHINES))


def test_a_failure_names_its_line_and_its_chain(served):
    origin = served.answer("v100")["no-code-for-device"]["origin"]
    assert line_at(origin) == 'name = "kernels"'
    assert origin["chain"] == ["app", "server", "kernels"]
    for machines in ("v100", "v100,t4"):
        text = served.run("check", "uv.lock", "--on", machines).stdout
        assert f"uv.lock:{origin['line']}, by app -> server -> kernels" in text


def test_in_requirements_it_is_the_line_that_starts_the_chain(served):
    path = served.folder / "requirements.txt"
    path.write_text("# for serving\n\nServer >= 1  # the newest\n")
    origin = served.answer("v100", path=path)["no-code-for-device"]["origin"]
    assert (origin["line"], origin["chain"]) == (3, ["server", "kernels"])


def test_without_download_only_the_cache_is_used(served):
    served.index.requests.clear()
    report = served.report(served.lock, "t4")
    answer = Answer(report["results"][0])
    assert (answer.verdict, answer.codes) == ("unknown", ["not-downloaded"])
    assert "2 of its 2 wheels" in answer["not-downloaded"]["message"]
    size = sum(each.stat().st_size for each in served.wheels.iterdir())
    assert report["locks"][0]["download_size"] == size
    assert served.run("check", "uv.lock", "--on", "t4").returncode == 3
    assert not served.index.requests

    assert served.answer("t4").verdict == "runs"
    served.index.requests.clear()
    assert served.run("check", "uv.lock", "--on", "t4").returncode == 0
    assert served.run("check", "uv.lock", "--on", "v100").returncode == 1
    assert not served.index.requests


def test_wheels_in_a_folder_need_no_download(served):
    served.index.requests.clear()
    done = served.run("check", "uv.lock", "--on", "t4", "--find-links", served.wheels)
    assert (done.returncode, served.index.requests) == (0, [])
    done = served.run("check", "uv.lock", "--on", "t4", "--find-links", "nowhere")
    assert (done.returncode, "nowhere is no folder" in done.stderr) == (2, True)


def test_packages_can_be_chosen(served):
    assert served.answer("v100", "--ignore", "kernels").verdict != "fails"
    assert served.answer("v100", "--package", "kernels").verdict == "fails"


def test_each_machine_gets_its_own_wheels(project, tmp_path):
    project.publish("kernels", "1.0", gpu_files("kernels", "sm_90"))
    arm = f.elf([(".nv_fatbin", f.fatbin("sm_100"))], machine=183)
    files = gpu_files("kernels", "sm_90") | {f"kernels/_C.{ABI3}": arm}
    project.publish("kernels", "1.0", files, tag="py3-none-manylinux_2_17_aarch64")
    report = project.report(project.locked("kernels"), "h100,gh200,gb200", "--download")
    assert [each["verdict"] for each in report["results"]] == ["runs", "fails", "runs"]
    assert [(each["cpu"], each["machines"]) for each in report["locks"]] == [
        ("x86_64", ["h100"]),
        ("aarch64", ["gh200", "gb200"]),
    ]


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        (["--os", "rhel8"], "system-too-old"),
        (["--os", "windows"], "wrong-platform"),
        (["--python", "3.19"], "wrong-python"),
    ],
)
def test_a_package_without_a_fitting_wheel_fails_before_any_download(project, flags, code):
    abi = "cp" + PYTHON.replace(".", "")
    files = gpu_files("kernels", "sm_90")
    project.publish("kernels", "1.0", files, tag=f"{abi}-{abi}-manylinux_2_34_x86_64")
    project.locked("kernels")
    project.index.requests.clear()
    answer = project.answer("h100", *flags)
    assert (answer.verdict, answer.codes) == ("fails", [code])
    assert line_at(answer[code]["origin"]) == 'name = "kernels"'
    assert not project.index.requests


def test_a_python_that_the_lock_rules_out(served):
    finding = served.answer("t4", "--python", "3.8")["wrong-python"]
    assert line_at(finding["origin"]).startswith("requires-python")


def test_a_source_package_is_unknown_only_where_it_may_use_a_gpu(served):
    publish_source(served, "docopt")
    publish_source(served, "fused-cuda-ops")
    served.locked("server", "docopt")
    answer = served.answer("t4")
    assert (answer.verdict, answer["source-only"]["package"]) == ("runs", "docopt")
    assert "docopt" in served.run("check", "uv.lock", "--on", "t4").stdout

    served.locked("server", "fused-cuda-ops")
    assert served.answer("t4").verdict == "unknown"
    assert served.answer("v100").verdict == "fails"
    assert served.answer("t4", "--ignore", "fused-cuda-ops").verdict == "runs"
    served.locked("fused-cuda-ops")
    assert served.answer("t4").verdict == "unknown"


def test_a_source_package_may_bring_the_library_that_seems_to_be_missing(project):
    publish_source(project, "tensorrt-cu12-libs")
    files = gpu_files("bindings", "sm_90", needed=["libnvinfer.so.10"])
    project.publish("bindings", "1.0", files, requires=["tensorrt-cu12-libs"])
    project.locked("bindings")
    answer = project.answer("h100")
    assert (answer.verdict, answer["missing-library"]["effect"]) == ("unknown", "unknown")
    assert {each["verdict"] for each in answer.result["packages"]} == {"unknown"}


def test_this_hosts_libraries_do_not_count(project, tmp_path):
    runtime = tmp_path / "lib/libcudart.so.12"
    runtime.parent.mkdir()
    runtime.write_bytes(f.elf(soname=runtime.name))
    project.env["LD_LIBRARY_PATH"] = str(runtime.parent)
    project.publish("kernels", "1.0", gpu_files("kernels", "sm_90", needed=[runtime.name]))
    project.locked("kernels")
    assert project.answer("h100")["missing-library"]["subject"] == runtime.name
    assert project.answer("h100", path=project.installed()).verdict == "runs"


def test_the_systems_libraries_are_taken_on_trust(project):
    needed = ["libc.so.6", "libstdc++.so.6", "libmpi.so.40"]
    project.publish("kernels", "1.0", gpu_files("kernels", "sm_90", needed=needed))
    project.locked("kernels")
    answer = project.answer("h100")
    assert answer.verdict == "runs"
    warned = [each["subject"] for each in answer.findings if each["severity"] == "warning"]
    assert warned == [answer["needs-system-library"]["subject"]] == ["libmpi.so.40"]


def test_the_system_is_that_of_os(project, tmp_path):
    source = "#include <pthread.h>\nvoid f() { pthread_create(0, 0, 0, 0); }"
    module = link(tmp_path / f"_C.{ABI3}", source, targets="sm_90")
    project.publish(
        "kernels", "1.0", gpu_files("kernels", "sm_90") | {f"kernels/_C.{ABI3}": module}
    )
    project.locked("kernels")
    assert project.answer("h100", "--os", "ubuntu24.04").verdict == "runs"
    assert project.answer("h100", "--os", "rhel8")["missing-symbol-version"]["effect"] == "fails"


@pytest.mark.parametrize(
    ("declaration", "call", "verdict"),
    [
        ("namespace lib { int newer(); }", "lib::newer()", "fails"),
        ('extern "C" int ncclCommShrink();', "ncclCommShrink()", "fails"),
        ("int plain(int);", "plain(1)", "fails"),
        ("#include <string>", "std::to_string(1).size()", "runs"),
    ],
)
def test_symbols_are_checked_without_a_system(project, tmp_path, declaration, call, verdict):
    folder = tmp_path / "kernels"
    core = link(folder / "libcore.so", "namespace lib { int older() { return 1; } }")
    source = f'{declaration}\n#include <cstdio>\nint f() {{ puts(""); return {call}; }}'
    module = link(folder / f"_C.{ABI3}", source, [core], "sm_90", runpath="$ORIGIN")
    assert bool(load_error(module)) == (verdict == "fails")
    files = {f"kernels/{each.name}": each for each in (core, module)}
    project.publish("kernels", "1.0", gpu_files("kernels", "sm_90") | files, tag=LINUX)
    project.locked("kernels")
    assert project.answer("h100").verdict == verdict


def test_extras_and_groups(served):
    served.publish("plain", "1.0")
    more = 'optional-dependencies.gpu = ["server"]\n[dependency-groups]\ntrain = ["kernels"]'
    served.locked("plain", more=more)
    assert served.answer("t4").verdict == "cpu-only"
    for flags in (["--extra", "gpu"], ["--all-extras"], ["--group", "train"]):
        assert served.answer("t4", *flags).verdict == "runs"


def test_it_says_what_it_assumed(served):
    text = served.run("check", "uv.lock", "--on", "t4", "--download", "--os", "debian12").stdout
    assert f"is judged for Linux x86_64 and Python {PYTHON}; --cpu and --python can" in text
    (served.folder / ".python-version").write_text("3.14\n")
    assert served.report(served.lock, "t4")["locks"][0]["python"] == "3.14"


def test_no_url_reaches_the_report(served):
    assert served.index.url not in json.dumps(served.report(served.lock, "v100", "--download"))


def test_a_toolkit_on_the_machines_can_be_assumed(project):
    project.publish("kernels", "1.0", gpu_files("kernels", "sm_90", needed=["libcublas.so.13"]))
    project.locked("kernels")
    assert "--with-toolkit" in project.answer("h100").fixes("missing-library")
    answer = project.answer("h100", "--with-toolkit")
    assert (answer.verdict, answer["needs-system-library"]["subject"]) == (
        "runs",
        "libcublas.so.13",
    )
    assert project.answer("h100@550.54.15", "--with-toolkit").verdict == "fails"


def test_a_lock_can_pass_once_it_has_the_wheel_that_was_missing(project):
    project.publish("kernels", "1.0", gpu_files("kernels", "sm_90", needed=["libcublas.so.12"]))
    library = f.cuda_library("sm_90", soname="libcublas.so.12")
    project.publish("nvidia-cublas-cu12", "12.8", {"nvidia/cublas/lib/libcublas.so.12": library})
    project.locked("kernels", "nvidia-cublas-cu12")
    answer = project.answer("h100")
    assert answer.verdict != "runs"
    assert "which is in lib/python" in answer["library-not-on-path"]["message"]
    assert "--with-toolkit" in answer.fixes("library-not-on-path")
    assert project.answer("h100", "--with-toolkit").verdict == "runs"


def test_ignoring_the_only_gpu_package_is_not_taken_for_having_none(project):
    project.publish("kernels", "1.0", gpu_files("kernels", "sm_90"))
    project.locked("kernels")
    assert "left out" in project.answer("h100", "--ignore", "kernels")["cpu-only"]["message"]


def test_a_known_package_that_is_still_to_be_built_is_no_cpu_build(project):
    publish_source(project, "llama-cpp-python")
    project.locked("llama-cpp-python")
    answer = project.answer("h100")
    assert (answer.codes, len(answer.result["packages"])) == (["source-only"], 1)


def test_a_package_whose_requirements_are_unknown_may_bring_anything(project):
    path = project.folder / "requirements.txt"
    path.write_text(f"speech @ git+{project.index.url}/speech.git\n")
    answer = project.answer("h100", path=path)
    assert (answer.verdict, answer["source-only"]["origin"]["line"]) == ("unknown", 1)


def test_an_included_requirement_is_at_the_line_that_includes_it(served):
    (served.folder / "base.txt").write_text("server\n")
    (path := served.folder / "requirements.txt").write_text("\n-r base.txt\n")
    assert served.answer("v100", path=path)["no-code-for-device"]["origin"]["line"] == 2


def test_the_hashes_in_requirements_must_match(served):
    text = served.uv("export")
    (served.folder / "requirements.txt").write_text(re.sub(r"sha256:....", "sha256:0000", text))
    done = served.run("check", "requirements.txt", "--on", "t4", "--download")
    assert (done.returncode, "is not among the hashes" in done.stderr) == (2, True)


@pytest.mark.parametrize("password", ["s3cret#x", "s3cret?x", "s3cret/x#y", "s3cret/x"])
def test_a_password_that_is_not_encoded_stays_secret(served, password):
    url = served.index.simple.replace("://", f"://ada:{password}@")
    (served.folder / "requirements.txt").write_text(f"--index-url {url}\nserver\n")
    done = served.run("check", "requirements.txt", "--on", "t4")
    assert (done.returncode, "s3cret" in done.stdout + done.stderr) == (2, False)


def test_the_login_of_an_index_that_the_project_names(served):
    served.index.login = ("ada", "s3cret")
    del served.env["UV_DEFAULT_INDEX"]
    served.env |= {"UV_INDEX_CORP_USERNAME": "ada", "UV_INDEX_CORP_PASSWORD": "s3cret"}
    index = f'[[tool.uv.index]]\nname = "corp"\nurl = "{served.index.simple}"\ndefault = true'
    served.locked("server", more=index)
    assert served.answer("t4").verdict == "runs"


def test_a_project_that_is_not_installed_stands_for_its_lock(served):
    assert served.answer("v100", path=served.folder).verdict == "fails"
    done = served.run("check", "pyproject.toml", "--on", "t4")
    assert (done.returncode, "check the project's uv.lock" in done.stderr) == (2, True)
