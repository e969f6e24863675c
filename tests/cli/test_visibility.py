"""The list that each runtime will show."""

import pytest

from support.roots import Devices


@pytest.mark.parametrize(
    ("value", "buses"),
    [
        ("", []),
        ("2,0", [3, 1]),
        ("0,2,-1,1", [1, 3]),
        ("1,9,2", [2]),
        ("1,1", []),
        ("1gpu2, 2", [2, 3]),
        ("NoDevFiles", []),
        ("GPU-03,GPU-01aa", [3, 1]),
        ("GPU-0", []),
        ("GPU-02,0", [2]),
        ("0,GPU-02", [1]),
    ],
)
def test_cuda_visible_devices(root, value, buses):
    for bus in (1, 2, 3):
        root.nvidia(bus, minor=bus)
    found = Devices(root, {"CUDA_VISIBLE_DEVICES": value})
    assert found.buses() == buses
    assert found.column("visibility", "hidden_by").count("CUDA_VISIBLE_DEVICES") == 3 - len(buses)


def test_files_cannot_order_unlike_cards(root):
    root.nvidia(1, "1b80").nvidia(2, "2684")
    found = Devices(root)
    assert (found.column("visibility", "state"), found.column("visibility", "index")) == (
        ["visible"] * 2,
        [None] * 2,
    )
    assert "CUDA_DEVICE_ORDER=PCI_BUS_ID" in found.says("unknown-order")
    for value in ("0", "GPU-abc", "MIG-abc"):
        assert (
            Devices(root, {"CUDA_VISIBLE_DEVICES": value}).column("visibility", "state")
            == ["unknown"] * 2
        )
    assert Devices(
        root, {"CUDA_VISIBLE_DEVICES": "1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    ).buses() == [2]


@pytest.mark.parametrize(
    ("env", "buses", "code"),
    [
        ({}, [9, 3, 6], None),
        ({"ROCR_VISIBLE_DEVICES": "2,1", "HIP_VISIBLE_DEVICES": "1"}, [3], "hidden-by-variable"),
        ({"ROCR_VISIBLE_DEVICES": "0x1, gpu-00000000000000A3,1"}, [3, 6], "hidden-by-variable"),
        ({"ROCR_VISIBLE_DEVICES": "0,,1"}, [], "variable-malformed"),
        ({"HIP_VISIBLE_DEVICES": "1,1,2, 0"}, [3, 6], "hidden-by-variable"),
        ({"CUDA_VISIBLE_DEVICES": "2", "GPU_DEVICE_ORDINAL": "0"}, [6], "hidden-by-variable"),
        ({"HSA_OVERRIDE_GFX_VERSION": "gfx1030"}, [], "override-malformed"),
        ({"HSA_OVERRIDE_GFX_VERSION_2": "9.9.9"}, [9, 6], "override-malformed"),
        ({"HSA_OVERRIDE_GFX_VERSION_0": "10.3.0"}, [9, 3, 6], "override-ignored"),
    ],
)
def test_rocm_variables(root, env, buses, code):
    for node, bus in enumerate((9, 3, 6), 1):
        root.amd(node, bus, unique_id=0xA0 + node)
    found = Devices(root, env)
    assert (found.buses(), set(found.codes)) == (buses, {code} - {None})
    if code:
        assert "unset " in found.says(code)


@pytest.mark.parametrize(
    ("env", "buses"),
    [
        ({}, [3, 9, 0]),
        ({"ZE_ENABLE_PCI_ID_DEVICE_ORDER": "1"}, [0, 3, 9]),
        ({"ZE_AFFINITY_MASK": "2,7,0"}, [3, 0]),
        ({"ZE_AFFINITY_MASK": "1.0"}, [9]),
        ({"ZE_AFFINITY_MASK": "1.0", "ZE_FLAT_DEVICE_HIERARCHY": "FLAT"}, []),
        ({"ZE_AFFINITY_MASK": ""}, [3, 9, 0]),
        ({"ONEAPI_DEVICE_SELECTOR": "level_zero:1;opencl:*"}, [9]),
        ({"ONEAPI_DEVICE_SELECTOR": "*:gpu;!level_zero:0"}, [9, 0]),
        ({"ONEAPI_DEVICE_SELECTOR": "!opencl:*"}, [3, 9, 0]),
        ({"ONEAPI_DEVICE_SELECTOR": "opencl:cpu"}, []),
        ({"ONEAPI_DEVICE_SELECTOR": "level_zero:1", "ZE_AFFINITY_MASK": "1,2"}, [0]),
    ],
)
def test_level_zero_variables(root, env, buses):
    root.pci("0000:00:02.0", "8086:64a0", "xe").pci("0000:03:00.0", "8086:e20b", "xe").pci(
        "0000:09:00.0", "8086:56a0", "i915"
    )
    assert Devices(root, env).buses() == buses


def test_a_selector_without_a_backend_is_an_error(root):
    found = Devices(root.pci("0000:03:00.0", "8086:e20b", "xe"), {"ONEAPI_DEVICE_SELECTOR": "0"})
    assert (found.buses(), found.codes) == ([], ["variable-malformed"])


def test_files_cannot_count_tiles(root):
    root.pci("0000:03:00.0", "8086:0bd5", "i915").pci("0000:04:00.0", "8086:0bd5", "i915")
    assert Devices(root, {"ZE_AFFINITY_MASK": "1"}).column("visibility", "state") == ["unknown"] * 2
    assert Devices(
        root, {"ZE_AFFINITY_MASK": "1", "ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"}
    ).buses() == [4]


def test_a_repeat_is_named_as_the_cause(root):
    found = Devices(root.nvidia(1), {"CUDA_VISIBLE_DEVICES": "0,0"})
    assert "names a GPU twice" in found.says("variable-malformed")
