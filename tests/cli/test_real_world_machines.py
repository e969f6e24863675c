"""Machines as they are met in the field, each written as a made-up snapshot."""

import pytest

from support import formats as f
from support.program import run_json
from support.roots import Devices

CUDA_BUILD = f.cuda_library("sm_87 sm_90")


def on_bus(bus, ids="10de:2330", module="nvidia"):
    return {
        "address": f"0000:{bus:02x}:00.0",
        "vendor": ids[:4],
        "device": ids[5:],
        "module": module,
    }


def listed(index, bus):
    return {
        "index": index,
        "address": f"0000:{bus:02x}:00.0",
        "uuid": f"GPU-{bus}",
        "target": "sm_90",
    }


def libraries(**endings):
    return [
        {"name": name, "path": f"/usr/lib/{name}", "ending": "finished"} | more
        for name, more in endings.items()
    ]


@pytest.fixture
def judged(put):
    def results(on, build=CUDA_BUILD, env=None):
        found = run_json("check", put(build), "--on", on, env=env)["results"]
        return [
            (result["verdict"], result["findings"][0]["code"] if result["findings"] else None)
            for result in found
        ]

    return results


@pytest.mark.parametrize(
    ("cuda", "expected"),
    [
        ({"failed_call": "cuInit", "error": "999"}, ("fails", "library-failed")),
        ({"ending": "hung"}, ("unknown", "library-hung")),
        (None, ("unknown", "no-driver-library")),
    ],
)
def test_nothing_runs_where_cuda_does_not_start(machine, judged, cuda, expected):
    found = libraries(nvml={}) + (libraries(cuda=cuda) if cuda else [])
    assert judged(machine(pci=[on_bus(1)], nvml=[listed(0, 1)], libraries=found)) == [expected]


def test_a_dead_gpu_is_no_schedulers_doing(machine, judged):
    path = machine(pci=[on_bus(1)], libraries=libraries(nvml={}))
    assert judged(path) == judged(path.parent) == [("fails", "device-error")]


def test_a_gpu_that_cuda_leaves_out_has_no_index(machine):
    path = machine(
        pci=[on_bus(1), on_bus(2)],
        nvml=[listed(0, 1), listed(1, 2)],
        cuda=[listed(0, 2)],
        libraries=libraries(nvml={}, cuda={}),
    )
    assert Devices(path).column("visibility", "index") == [None, 0]


def test_a_jobs_share_of_a_node_is_no_alarm(machine, judged):
    path = machine(
        {"container": "yes"},
        pci=[on_bus(bus) for bus in range(1, 9)],
        nvml=[listed(0, 3)],
        cuda=[listed(0, 3)],
        libraries=libraries(nvml={}, cuda={}),
    )
    assert [finding["severity"] for finding in Devices(path).findings] == ["note"]
    assert [verdict for verdict, _ in judged(path)] == ["runs"]
    assert [verdict for verdict, _ in judged(path.parent)] == ["runs"] * 8


def test_an_idle_igpu_is_no_alarm(machine):
    path = machine(
        pci=[on_bus(1), on_bus(5, "1002:164e", "amdgpu")],
        cuda=[listed(0, 1)],
        libraries=libraries(cuda={}),
    )
    assert [finding["severity"] for finding in Devices(path).findings] == ["note"]


def test_a_servers_old_display_chip_is_no_accelerator(machine):
    assert Devices(machine(pci=[on_bus(1, "1002:515e", "radeon")])).all == []


def test_an_old_card_is_told_its_last_driver(machine):
    assert "470 branch" in Devices(machine(pci=[on_bus(1, "10de:1004", "")])).says("no-driver")


def test_a_jetson_has_one_gpu(machine):
    orin = {"index": "0", "target": "sm_87"}
    path = machine(
        jetson=[{"present": "yes", "release": "R36"}],
        nvml=[orin | {"uuid": "54d0709b-1"}],
        cuda=[orin | {"uuid": "GPU-77777777-1", "address": "0000:00:00.0", "integrated": "yes"}],
        libraries=libraries(nvml={}, cuda={}),
    )
    assert [
        (device["arch"], device["pci"], device["visibility"]["index"])
        for device in Devices(path).all
    ] == [("sm_87", None, 0)]


def test_wsl_with_a_linux_driver_installed(machine, judged):
    shadow = {"failed_call": "cuInit", "error": "100", "shadows": "/usr/lib/wsl/lib/libcuda.so.1"}
    path = machine({"wsl": "yes"}, libraries=libraries(cuda=shadow))
    assert "/usr/lib/wsl/lib" in Devices(path).says("wrong-driver-library")
    assert judged(path) == [("unknown", "unknown-machine")]


def test_a_gpu_that_may_be_hidden_fails_nothing(root, judged):
    root.nvidia(1, "1b80").nvidia(2, "2330")
    assert [verdict for verdict, _ in judged(root, env={"CUDA_VISIBLE_DEVICES": "0"})] == [
        "unknown",
        "runs",
    ]


def test_an_override_that_does_harm(root, judged):
    env = {"HSA_OVERRIDE_GFX_VERSION": "10.3.0"}
    assert judged(root.amd(1, 3), f.hip_library("gfx1100"), env) == [("fails", "override-applied")]
    assert judged(root, f.hip_library("gfx1030"), env) == [("unknown", "override-risky")]


def test_a_uuid_with_no_prefix_is_replaced_too(root):
    snapshot = run_json(
        "snapshot", "--on", root, env={"NVIDIA_VISIBLE_DEVICES": "10,54d0709b-1c2d"}
    )
    assert snapshot["sources"]["environment"] == [{"NVIDIA_VISIBLE_DEVICES": "10,decafbad-deca"}]
