"""A fix for a lock is a change to its requirements. The real uv applies it."""

import json

import pytest
import tomllib
from packaging.requirements import Requirement

from support import formats as f
from support.index import Index, write_wheel
from support.linked import link
from support.projects import LINUX, gpu_files, torch_files


def first_edit(answer):
    fix = answer.findings[0]["fixes"][0]
    assert not fix["commands"]
    return fix["edit"]


def name_of(requirement):
    return Requirement(requirement).name


def apply_to_project(project, edit, asked):
    """Merges the lines into pyproject.toml, and locks again."""
    assert edit["file"] == "pyproject"
    added = tomllib.loads("\n".join(edit["lines"])).get("project", {}).get("dependencies", [])
    gone = {*edit["remove"], *map(name_of, added)}
    rest = edit["lines"][2 if added else 0 :]
    project.locked(
        *(each for each in asked if name_of(each) not in gone), *added, more="\n".join(rest)
    )


@pytest.fixture
def with_torch(project):
    project.publish("torch", "2.11.0", torch_files("2.11.0+cu130", "13.0", "sm_75 sm_90"))
    project.publish("trainer", "1.0", requires=["torch"])
    return project


def served_locally(edit, index):
    """The same edit, with this index in the place of PyTorch's."""
    text = json.dumps(edit)
    url = "https://download.pytorch.org/whl/cu126"
    assert url in text
    return json.loads(text.replace(url, index.simple))


@pytest.fixture
def cuda_12_index(tmp_path):
    (tmp_path / "cu126").mkdir()
    files = torch_files("2.11.0+cu126", "12.6", "sm_70 sm_90")
    write_wheel(tmp_path / "cu126", "torch", "2.11.0+cu126", LINUX, files=files)
    with Index(tmp_path / "cu126") as index:
        yield index


@pytest.mark.parametrize("asked", [["trainer"], ["torch==2.11.0", "trainer"]])
def test_an_index_for_a_project(with_torch, cuda_12_index, asked):
    with_torch.locked(*asked)
    edit = first_edit(with_torch.answer("v100"))
    text = with_torch.run("check", "uv.lock", "--on", "v100").stdout
    assert all(line in text for line in edit["lines"])
    apply_to_project(with_torch, served_locally(edit, cuda_12_index), asked)
    assert with_torch.answer("v100").verdict == "runs"


def test_an_index_for_requirements(with_torch, cuda_12_index):
    path = with_torch.folder / "requirements.txt"
    path.write_text("trainer\n")
    edit = served_locally(first_edit(with_torch.answer("v100", path=path)), cuda_12_index)
    assert edit["file"] == "requirements"
    path.write_text("\n".join(["trainer", *edit["lines"]]))
    assert with_torch.answer("v100", path=path).verdict == "runs"


def test_a_constraint_for_a_package_that_only_came_along(project, tmp_path):
    source = 'extern "C" void PyCapsule_GetPointer(const char*);'
    source += 'void init() { PyCapsule_GetPointer("numpy.core._multiarray_umath"); }'
    module = link(tmp_path / "_C.abi3.so", source, targets="sm_90")
    files = gpu_files("kernels", "sm_90") | {"kernels/_C.abi3.so": module}
    project.publish("kernels", "1.0", files, requires=["numpy"])
    project.publish("numpy", "1.26.4")
    project.publish("numpy", "2.3.0")
    project.locked("kernels")
    edit = first_edit(project.answer("h100"))
    assert edit["lines"] == ["[tool.uv]", 'constraint-dependencies = ["numpy<2"]']
    apply_to_project(project, edit, ["kernels"])
    assert project.answer("h100").verdict == "runs"


def test_one_package_in_the_place_of_another(project):
    for major, targets in ((12, "sm_70"), (13, "sm_75")):
        files = gpu_files("cupy", targets, major * 10)
        files[f"cupy/lib/libnvrtc.so.{major}"] = f.elf(soname=f"libnvrtc.so.{major}")
        project.publish(f"cupy-cuda{major}x", "14.0.0", files)
    project.locked("cupy-cuda13x")
    edit = first_edit(project.answer("v100"))
    assert edit["remove"] == ["cupy-cuda13x"]
    apply_to_project(project, edit, ["cupy-cuda13x"])
    assert project.answer("v100").verdict == "runs"


def test_of_two_packages_with_the_same_files_the_loser_is_kept_out(project):
    part = "onnxruntime/capi/onnxruntime_pybind11_state.abi3.so"
    start = {"onnxruntime/__init__.py": "from .capi import onnxruntime_pybind11_state"}
    provider = {"onnxruntime/capi/libonnxruntime_providers_cuda.so": f.cuda_library("sm_90")}
    project.publish("onnxruntime", "1.20.0", start | {part: f.elf()})
    project.publish("onnxruntime-gpu", "1.20.0", start | provider | {part: f.elf(soname="gpu")})
    project.publish("embedder", "1.0", requires=["onnxruntime"])
    asked = ["embedder", "onnxruntime-gpu"]
    project.locked(*asked)
    answer = project.answer("h100")
    assert answer.verdict == "unknown"  # uv installs them at the same time
    apply_to_project(project, answer["packages-overlap"]["fixes"][0]["edit"], asked)
    answer = project.answer("h100")
    assert (answer.verdict, "packages-overlap" in answer.codes) == ("runs", False)


@pytest.mark.parametrize(
    ("asked", "machine"),
    [("server", "v100"), ("server", "h100@550.54.15"), ("kernels==2.0", "v100"), ("early", "b200")],
)
def test_another_release_is_tried_where_no_build_is_known(project, asked, machine):
    project.publish("kernels", "1.0", gpu_files("kernels", "sm_70 sm_90", 124))
    project.publish("kernels", "2.0", gpu_files("kernels", "sm_75 sm_90", 130))
    project.publish("server", "1.0", requires=["kernels"])
    project.publish("early", "1.0", gpu_files("early", "sm_90", 124))
    project.locked(asked)
    project.publish("early", "2.0", gpu_files("early", "sm_100", 128))
    answer = project.answer(machine)
    apply_to_project(project, answer.findings[0]["fixes"][-1]["edit"], [asked])
    assert (answer.verdict, project.answer(machine).verdict) == ("fails", "runs")


def test_after_a_change_the_old_release_is_offered_first(project):
    for version, targets in (("1.0", "sm_70"), ("2.0", "sm_75"), ("3.0", "sm_80")):
        project.publish("kernels", version, gpu_files("kernels", targets))
    project.publish("server", "1.0", requires=["kernels"])
    old = project.locked("server", "kernels==1.0").rename(project.folder / "old")
    project.locked("server")
    apply_to_project(project, first_edit(project.answer("v100", "--since", old)), ["server"])
    assert project.answer("v100").verdict == "runs"
