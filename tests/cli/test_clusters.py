"""Kubernetes' list of nodes as a machine."""

import json
import os
import signal
import subprocess
import time

import pytest

from support import formats as f
from support.clusters import NFD, gfd, node, node_list
from support.program import PROGRAM, ROOT, environment, run, run_json
from support.roots import Devices

INSTANCE = "node.kubernetes.io/instance-type"
GKE = "cloud.google.com/gke-accelerator"
PRODUCT = "nvidia.com/gpu.product"


@pytest.fixture
def cluster(put):
    return lambda *nodes: put(node_list(*nodes), "nodes.json")


def verdicts(document):
    return {result["machine"]: result["verdict"] for result in document["results"]}


@pytest.mark.parametrize(
    ("labels", "archs"),
    [
        (gfd("h100", count=8), ["sm_90"] * 8),
        ({PRODUCT: "Tesla-T4-SHARED", "nvidia.com/gpu.count": "2"}, ["sm_75"] * 2),
        ({PRODUCT: "NVIDIA-A100-SXM4-40GB-MIG-1g.5gb", "nvidia.com/gpu.count": "56"}, ["sm_80"]),
        ({PRODUCT: "NVIDIA-H100-80GB-HBM3-MIG-1g.10gb-SHARED"}, ["sm_90"]),
        ({PRODUCT: "NVIDIA-GeForce-RTX-4090"}, ["sm_89"]),
        ({PRODUCT: "NVIDIA-RTX-6000-Ada-Generation"}, ["sm_89"]),
        ({PRODUCT: "GRID-A100DX-40C"}, ["sm_80"]),
        (gfd("l4") | {PRODUCT: "NVIDIA-Graphics-Device"}, ["sm_89"]),
        (gfd("l4") | {INSTANCE: "p5.48xlarge"}, ["sm_89"]),
        ({PRODUCT: "NVIDIA-Graphics-Device", INSTANCE: "g5.xlarge"}, ["sm_86"]),
        ({"amd.com/gpu.device-id": "74a1", "beta.amd.com/gpu.device-id.74a1": "2"}, ["gfx942"] * 2),
        ({"beta.amd.com/gpu.device-id.6860": "1"}, ["gfx900"]),
        (
            {"amd.com/gpu.device-id.740f": "1", "amd.com/gpu.device-id.744c": "1"},
            ["gfx90a", "gfx1100"],
        ),
        ({"amd.com/gpu.product-name": "AMD_Instinct_MI300X_OAM"}, ["gfx942"]),
        ({"gpu.intel.com/product": "Max_1550", "gpu.intel.com/device.count": "2"}, ["pvc"] * 2),
        ({"gpu.intel.com/device-id.0300-e20b.present": "true"}, ["bmg"]),
        ({INSTANCE: "p4d.24xlarge", f"{NFD}pci-0302_10de_20b0.present": "true"}, ["sm_80"] * 8),
        ({"beta.kubernetes.io/instance-type": "Standard_NC4as_T4_v3"}, ["sm_75"]),
        ({INSTANCE: "g4ad.xlarge"}, ["gfx1011"]),
        ({INSTANCE: "n1-standard-8", GKE: "nvidia-tesla-t4"}, ["sm_75"]),
        ({GKE: "nvidia-h100-mega-80gb"}, ["sm_90"]),
        ({GKE: "nvidia-rtx-pro-6000"}, ["sm_120"]),
        (
            {
                "karpenter.k8s.aws/instance-gpu-manufacturer": "nvidia",
                "karpenter.k8s.aws/instance-gpu-name": "l40s",
                "karpenter.k8s.aws/instance-gpu-count": "4",
            },
            ["sm_89"] * 4,
        ),
        ({f"{NFD}pci-0302_10de_2330.present": "true"}, ["sm_90"]),
        ({f"{NFD}pci-10de_1eb8.present": "true"}, ["sm_75"]),
        # A console, a network card, an iGPU, an NPU and a CPU pool's machine.
        ({f"{NFD}pci-0300_1a03.present": "true", f"{NFD}pci-8086.present": "true"}, []),
        ({f"{NFD}pci-0300_8086_9a49.present": "true", f"{NFD}pci-1200_8086.present": "true"}, []),
        ({INSTANCE: "m5.large", "nvidia.com/gpu.present": "false"}, []),
    ],
)
def test_the_gpus_that_labels_name(cluster, labels, archs):
    assert Devices(cluster(node("n", labels))).column("arch") == archs


def test_an_igpu_counts_where_a_plugin_offers_it(cluster):
    labels = {"gpu.intel.com/device-id.0300-9a49.present": "true"}
    assert Devices(cluster(node("n", labels))).all == []
    offered = Devices(cluster(node("n", labels, {"gpu.intel.com/i915": "1"})))
    assert offered.column("vendor") == ["intel"]


@pytest.mark.parametrize("old", [False, True])
def test_a_node_gets_the_verdict_of_its_gpu_and_driver(cluster, put, old):
    library = put(f.cuda_library("sm_80 sm_90", toolkit=130))
    named = [f"{gpu}@{driver}" for gpu in ("t4", "h100") for driver in ("535.104.05", "580.95.05")]
    nodes = cluster(*(node(name, gfd(*name.split("@"), old=old)) for name in named))
    of_nodes, of_names = (run_json("check", library, "--on", on) for on in (nodes, ",".join(named)))
    assert verdicts(of_nodes) == verdicts(of_names)
    assert list(verdicts(of_nodes).values()) == ["fails", "fails", "fails", "runs"]
    assert Devices(nodes).column("driver", "version") == ["535.104.05", "580.95.05"] * 2


def test_nodes_without_gpus_are_left_out_and_counted(cluster, put):
    library = put(f.cuda_library("sm_90"))
    others = node("control-plane"), node("cpu-1", {INSTANCE: "m5.large"}, {"nvidia.com/gpu": "0"})
    nodes = cluster(*others, node("gpu-1.a.internal", gfd("h100")), node("gpu-2", gfd("h100")))
    done = run("check", library, "--on", nodes, "--strict")
    assert done.returncode == 0
    assert "on 2 nodes in 1 group" in done.stdout
    assert "2 nodes without a GPU were left out." in done.stdout
    verbose = run("check", library, "--on", nodes, "-v").stdout
    assert ("control-plane cpu-1" in verbose, "gpu-1.a.internal" in verbose) == (True, True)
    document = run_json("check", library, "--on", nodes)
    assert verdicts(document) == {"gpu-1.a.internal": "runs", "gpu-2": "runs"}
    assert document["cluster"] == {"left_out": ["control-plane", "cpu-1"], "affinities": []}

    alone = run("check", library, "--on", cluster(*others))
    assert (alone.returncode, "left out" in alone.stdout) == (1, False)


@pytest.mark.parametrize(
    ("labels", "capacity", "labeller"),
    [
        ({}, {"nvidia.com/gpu": "4"}, "GPU Feature Discovery"),
        ({}, {"nvidia.com/mig-1g.5gb": "7"}, "GPU Feature Discovery"),
        ({"nvidia.com/gpu.present": "true"}, {}, "GPU Feature Discovery"),
        ({f"{NFD}pci-10de.present": "true"}, {}, "GPU Feature Discovery"),
        ({"kubernetes.azure.com/accelerator": "nvidia"}, {}, "GPU Feature Discovery"),
        ({PRODUCT: "NVIDIA-Z9000"}, {}, "catalog overlay"),
        ({f"{NFD}amd-gpu": "true"}, {}, "AMD's node labeller"),
        ({"amd.com/gpu.family": "AI"}, {"amd.com/cpx_nps4": "64"}, "AMD's node labeller"),
        ({"amd.com/gpu.device-id": "fff0"}, {}, "catalog overlay"),
    ],
)
def test_a_gpu_that_is_not_identified_is_unknown(cluster, put, labels, capacity, labeller):
    is_amd = "amd" in str(labels)
    build = f.hip_library(f.bundle("gfx942")) if is_amd else f.cuda_library("sm_90")
    arguments = "check", put(build), "--on", cluster(node("n", labels, capacity))
    (result,) = run_json(*arguments)["results"]
    assert (result["verdict"], run(*arguments).returncode) == ("unknown", 3)
    (finding,) = (each for each in result["findings"] if each["severity"] != "note")
    assert (finding["code"], labeller in finding["fixes"][0]["text"]) == ("unknown-device", True)


@pytest.mark.parametrize(
    ("labels", "code"),
    [
        ({PRODUCT: "NVIDIA-H100-80GB-HBM3-MIG-INVALID"}, "hidden-by-mig"),
        ({"nvidia.com/gpu.workload.config": "vm-passthrough"}, "device-reserved"),
    ],
)
def test_a_gpu_that_pods_may_not_get(cluster, put, labels, code):
    nodes = cluster(node("n", gfd("h100") | labels))
    (result,) = run_json("check", put(f.cuda_library("sm_90")), "--on", nodes)["results"]
    assert (result["verdict"], result["findings"][0]["code"]) == ("unknown", code)


def test_the_host_of_a_node(cluster):
    def host(*flags, **more):
        labels = gfd("t4") | {f"{NFD}cpu-cpuid.{flag}": "true" for flag in flags}
        return Devices(cluster(node("n", labels, **more))).document["host"]

    assert host("FXSR", "MOVBE", "AVX", "FMA3", "AVX2")["cpu_lacks"] == ["avx512f"]
    assert host("AVX512F")["cpu_lacks"] == []  # only chosen flags are published
    arm = host("FP", "ASIMD", architecture="arm64")
    assert (arm["os"], arm["cpu"], arm["cpu_lacks"]) == ("linux", "aarch64", ["atomics"])
    assert arm["libc"] is None  # a pod has its own


def own_labels(machine):
    return dict(line.split("=") for line in run("export", "labels", "--on", machine).stdout.split())


def assert_round_trip(machines, cluster, put):
    builds = {
        "old.so": f.cuda_library("sm_60 sm_70", toolkit=118),
        "new.so": f.cuda_library("sm_75 sm_80 sm_90", toolkit=130),
        "ptx.so": f.cuda_library("ptx:sm_75", isa="8.7"),
        "on.so": f.hip_library(f.bundle("gfx90a:xnack+", "gfx1030")),
        "off.so": f.hip_library(f.bundle("gfx90a:xnack-", "gfx942", "gfx1100", "gfx1151")),
        "sycl.so": f.elf(f.sycl_sections(native=[f.intel_fat_binary("12.55.8")])),
        "k-1-py3-none-manylinux_2_39_x86_64.whl": f.zip_of({"k/k.so": f.cuda_library("sm_90")}),
    }
    paths = [put(content, name) for name, content in builds.items()]
    seen = set()
    for machine in machines:
        snapshot = put(run("snapshot", "--on", machine).stdout, "one/n.json").parent
        described = Devices(snapshot)
        if not described.all:
            continue
        host, labelled = described.document["host"], node("n", own_labels(snapshot))
        labelled["metadata"]["labels"] |= {"kubernetes.io/arch": "", "kubernetes.io/os": ""}
        labelled["status"]["nodeInfo"] = {
            "architecture": host["cpu"],
            "operatingSystem": host["os"],
        }
        expected, found = (
            sorted(
                (each["path"], each["device"]["arch"] or "", each["verdict"])
                for each in run_json("check", *paths, "--on", on)["results"]
            )
            for on in (snapshot, cluster(labelled))
        )
        assert found == expected, machine
        seen |= {verdict for _, _, verdict in found}
    return seen


def test_our_labels_give_the_verdicts_of_the_snapshot(cluster, put, root, machine):
    root.nvidia(1, "1eb8").nvidia(2, "2330").pci("0000:03:00.0", "10de:20b0", "nouveau")
    dead = type(root)(root.folder.with_name("dead")).pci("0000:01:00.0", "10de:2330", "nouveau")
    card = {"target": "sm_90", "name": "NVIDIA H100", "index": "0", "address": "0000:01:00.0"}
    old_libc = put(machine({"libc": "glibc 2.31"}, nvml=[card]).read_text(), "old.json")
    named = "8 x h100@535.104.05", "t4@cuda12.4", "orin", "gfx90a:xnack-@rocm6.4", "a770", "a380"
    seen = assert_round_trip([root, dead, old_libc, *named], cluster, put)
    assert {"runs", "jit", "fails"} <= seen


def test_so_do_those_of_captured_machines(cluster, put, captures):
    machines = sorted(each.parent for each in captures.glob("*/sys"))
    assert {"runs", "fails"} <= assert_round_trip(machines, cluster, put)


def test_the_labels_of_an_older_willrun_and_of_one_that_saw_no_gpu(cluster):
    labels = own_labels("2 x a100@535.104.05")
    older = Devices(cluster(node("n", {k: v for k, v in labels.items() if "/gpu.0." not in k})))
    assert older.column("arch") == ["sm_80"] * 2
    assert older.column("driver", "version") == ["535.104.05"] * 2
    blind = {"willrun.feature.node.kubernetes.io/gpu.present": "false"} | gfd("t4")
    assert Devices(cluster(node("n", blind))).column("arch") == ["sm_75"]


ONE = node("gpu-1", gfd("t4"))
BARE = {key: ONE[key] for key in ("metadata", "status")}
FORMS = {
    "node": json.dumps(ONE).encode(),
    "api": json.dumps({"kind": "NodeList", "apiVersion": "v1", "items": [BARE]}).encode(),
    "powershell": node_list(ONE).replace("\n", "\r\n").encode("utf-16"),
    "mark": node_list(ONE).encode("utf-8-sig"),
    "fenced": f"```json\n{node_list(ONE)}```\n".encode(),
    "warning": f"Warning: v1 Node is watched\n{node_list(ONE)}".encode(),
    "coloured": node_list(ONE).replace('"name"', '\033[34m"name"\033[0m').encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_from_a_file_and_from_a_pipe(put, form):
    path = put(FORMS[form], "nodes.json")
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        piped = run_json("devices", "--on", "-", stdin=cat.stdout)
    assert piped == run_json("devices", "--on", path)
    assert (piped["machines"][0]["name"], piped["devices"][0]["arch"]) == ("gpu-1", "sm_75")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (node_list(), "list of nodes is empty"),
        (node_list(ONE)[:-200], "not valid JSON"),
        (json.dumps(ONE) * 2, "not valid JSON"),
        (node_list(ONE, ONE), "names the node gpu-1 twice"),
        (node_list(ONE, {"kind": "Pod"}), '"Pod", which is not a Node'),
        (json.dumps({"kind": "PodList", "items": [BARE]}), '"PodList", which'),
        (json.dumps({"items": [BARE], "metadata": {"continue": "x"}}), "one page"),
        (node_list({"kind": "Node"}), "has no metadata.name"),
        (node_list(node("n", {"a": "x" * 600})), "limit of 512 bytes"),
        ('{"items": ' + "[" * 100_000, "nested more than 64"),
        ('{"items": [' + "{}," * 30_000, "limit of 20000 nodes"),
        (f"apiVersion: v1\nitems:\n- metadata:\n    labels:\n      {PRODUCT}: Tesla-T4\n", "YAML"),
        ("NAME    STATUS   ROLES    AGE\ngpu-1   Ready    <none>   3d\n", "get nodes -o json"),
    ],
    ids=lambda value: value[-24:],
)
def test_what_is_no_list_of_nodes(put, content, cause):
    done = run("devices", "--on", put(content, "nodes.txt"))
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_thousands_of_nodes_in_more_bytes_than_a_snapshot_may_have(put):
    nodes = [node(f"gpu-{i:04}", gfd("t4" if i % 1000 else "h100")) for i in range(3000)]
    for each in nodes:
        each["metadata"]["annotations"] = {"applied": "x" * 5000}
    path = put(json.dumps({"apiVersion": "v1", "items": nodes}), "nodes.json")
    assert path.stat().st_size > 16 << 20
    text = run("check", put(f.cuda_library("sm_90")), "--on", path).stdout
    assert "on 3000 nodes in 2 groups" in text
    assert "gpu-[0001-0999,1001-1999,2001-2999]" in text


def test_the_other_commands(cluster, put):
    nodes = cluster(node("control-plane"), node("a", gfd("t4")), node("b", gfd("t4")))
    fits, other = put(f.cuda_library("sm_75"), "a.so"), put(f.cuda_library("sm_90"), "b.so")
    assert run_json("pick", other, fits, "--on", nodes)["choice"] == str(fits)
    assert "TORCH_CUDA_ARCH_LIST=7.5\n" in run("export", "env", "--on", nodes).stdout
    assert "save the list itself" in run("snapshot", "--on", nodes).stderr
    log = put(
        "no CUDA-capable device is detected\nno kernel image is available for execution\n", "l"
    )
    errors = run_json("why", log, "--in", other, "--on", nodes)["recognised"]
    causes = {finding["code"] for error in errors for finding in error["findings"]}
    assert causes == {"no-code-for-device"}  # and not that the control plane has no GPU
    mixed = cluster(node("a", gfd("t4")), node("b", gfd("h100")))
    assert "names several" in run("pick", fits, "--on", mixed).stderr


def test_the_example_daemon_set(put, tmp_path):
    """It suits Kubernetes' schema, and its script keeps the file only for as long as it runs."""
    yaml, schemas = pytest.importorskip("yaml"), pytest.importorskip("kubernetes_validate")
    daemons = yaml.safe_load((ROOT / "examples/node-labeller.yaml").read_text())
    schemas.validate(daemons, "1.37", strict=True)
    (container,) = daemons["spec"]["template"]["spec"]["containers"]
    variables = {each["name"]: each["value"] for each in container["env"]}
    assert variables["LABEL_FILE"].startswith(container["volumeMounts"][0]["mountPath"] + "/")

    put(f'#!/bin/sh\nexec "{PROGRAM}" "$@" --on h100\n', "bin/willrun").chmod(0o755)
    file = tmp_path / "willrun"
    env = environment({"LABEL_FILE": str(file), "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"})
    command = container["command"] + container["args"]
    with subprocess.Popen(command, env=env, start_new_session=True) as script:
        try:
            while not file.exists() and script.poll() is None:
                time.sleep(0.02)
            assert file.read_text() == run("export", "labels", "--on", "h100").stdout
        finally:
            os.killpg(script.pid, signal.SIGTERM)
    assert not file.exists()
