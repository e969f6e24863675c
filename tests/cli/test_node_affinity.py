"""The affinity for a mixed cluster, as a scheduler would apply it."""

import json
import random

import pytest
from jsonschema import Draft202012Validator

from support import formats as f
from support.clusters import DRIVERS, NVIDIA, admits, gfd, node, node_list, terms_of
from support.program import ROOT, run, run_json

FAMILY = "nvidia.com/gpu.family"


def affinity_for(put, build, nodes):
    document = run_json("check", put(build), "--on", put(node_list(*nodes), "nodes.json"))
    (entry,) = document["cluster"]["affinities"]
    return entry["affinity"]


def labels_in(affinity):
    return [
        {each["key"]: each.get("values") for each in term["matchExpressions"]}
        for term in terms_of(affinity)
    ]


def random_node(chance, name):
    gpu, driver = chance.choice(list(NVIDIA)), chance.choice(list(DRIVERS))
    labels = chance.choice(
        [
            *[gfd(gpu, driver, old=chance.random() < 0.3)] * 4,
            {"node.kubernetes.io/instance-type": chance.choice(["g5.xlarge", "p3.2xlarge", "m5"])},
            {"amd.com/gpu.device-id": chance.choice(["74a1", "740f"])},
            {"nvidia.com/gpu.present": "true"},
            {},
        ]
    )
    labels = {key: value for key, value in labels.items() if chance.random() > 0.05}
    labels |= {"pool": chance.choice(["a", "b", "", "true"])} if chance.random() < 0.5 else {}
    made = node(name, labels, architecture=chance.choice(["amd64"] * 5 + ["arm64"]))
    if chance.random() < 0.1:  # which no label shows
        made["status"]["nodeInfo"]["architecture"] = "ppc64le"
    return made


@pytest.mark.parametrize("seed", range(40))
def test_it_admits_exactly_the_nodes_where_the_path_runs(put, seed):
    chance = random.Random(seed)
    nodes = [random_node(chance, f"n{i}") for i in range(chance.choice([4, 12, 40, 300]))]
    targets = ["sm_70", "sm_75", "sm_80", "sm_86", "sm_90", "ptx:sm_80"]
    builds = [
        f.cuda_library(" ".join(chance.sample(targets, 2)), toolkit=chance.choice([118, 124, 130]))
        for _ in range(3)
    ]
    builds.append(f.hip_library(f.bundle("gfx942")))
    paths = [str(put(build, f"lib{i}.so")) for i, build in enumerate(builds)]
    document = run_json("check", *paths, "--on", put(node_list(*nodes), "nodes.json"))
    entries = {entry["path"]: entry for entry in document["cluster"]["affinities"]}
    for path in paths:
        results = [each for each in document["results"] if each["path"] == path]
        judged = {each["machine"] for each in results}
        works = {each["machine"] for each in results if each["verdict"] in ("runs", "jit")}
        assert (path in entries) == (set() < works < judged)
        if path in entries:
            affinity = entries[path]["affinity"]
            assert {each["metadata"]["name"] for each in nodes if admits(affinity, each)} == works
            assert entries[path]["nodes"] == len(works)
            assert_names_are_needed(affinity, nodes, works)


def assert_names_are_needed(affinity, nodes, works):
    def labels(each):
        return each["metadata"]["labels"] | {"kubernetes.io/hostname": ""}

    if any("matchFields" in term for term in terms_of(affinity)):
        refused = [labels(each) for each in nodes if each["metadata"]["name"] not in works]
        assert any(labels(each) in refused for each in nodes if each["metadata"]["name"] in works)


def test_it_rests_on_the_broadest_label_that_is_the_cause(put):
    def nodes(*kinds):
        return [node("cpu"), *(node(f"n{i}", gfd(*kind)) for i, kind in enumerate(kinds))]

    by_family = affinity_for(put, f.cuda_library("sm_80 sm_90"), nodes(*zip(NVIDIA)))
    assert labels_in(by_family) == [{FAMILY: ["ada-lovelace", "ampere", "hopper"]}]
    within_family = affinity_for(put, f.cuda_library("sm_86"), nodes(["a100"], ["a10"]))
    assert labels_in(within_family) == [
        {"nvidia.com/gpu.compute.major": ["8"], "nvidia.com/gpu.compute.minor": ["6"]}
    ]
    # The family would separate these too, by chance.
    new = f.cuda_library("sm_80 sm_90", toolkit=130)
    by_driver = affinity_for(put, new, nodes(["a100", "535.104.05"], ["h100"]))
    assert labels_in(by_driver) == [{"nvidia.com/cuda.driver-version.major": ["580"]}]
    arm = [node("a", gfd("a100")), node("b", gfd("h100"), architecture="arm64")]
    assert labels_in(affinity_for(put, new, arm)) == [{"kubernetes.io/arch": ["amd64"]}]


def look_alikes(names, odd):
    nodes = [node(name, gfd("h100")) for name in names]
    for each in nodes:
        if each["metadata"]["name"] in odd:
            each["status"]["nodeInfo"]["architecture"] = "arm64"
    return nodes


def test_the_fewer_names_are_given(put):
    for odd, operator, name in ("b", "NotIn", "b"), ("abc", "In", "d"):
        affinity = affinity_for(put, f.cuda_library("sm_90"), look_alikes("abcd", odd))
        field = {"key": "metadata.name", "operator": operator, "values": [name]}
        assert terms_of(affinity) == [{"matchFields": [field]}]


def test_the_yaml_is_that_of_the_json_whatever_the_labels_hold(put):
    yaml, schemas = pytest.importorskip("yaml"), pytest.importorskip("kubernetes_validate")
    texts = ["9", "1e3", "no", "", 'a"b\\', "x\n  y: [z", "\033[2J", "é\U0001f600\u202e", "a " * 90]
    nodes = [node(f"n{i}", gfd("h100") | {FAMILY: text}) for i, text in enumerate(texts)]
    nodes += [node("t4", gfd("t4")), *look_alikes(["a", "b", "}: #\033[2J"], ["}: #\033[2J"])]
    arguments = "check", put(f.cuda_library("sm_90")), "--on", put(node_list(*nodes), "nodes.json")
    text = run(*arguments, env={"COLUMNS": "60"}).stdout
    assert "\033" not in text
    spec = yaml.safe_load(text[text.index("\naffinity:") :])
    cluster = run_json(*arguments)["cluster"]
    assert spec == {"affinity": cluster["affinities"][0]["affinity"]}
    assert sum(admits(spec["affinity"], each) for each in nodes) == len(nodes) - 2

    spec["containers"] = [{"name": "app", "image": "registry.example/app:1"}]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app"}, "spec": spec}
    schemas.validate(pod, "1.37", strict=True)
    schema = json.loads((ROOT / "schemas/check.json").read_text())["properties"]["cluster"]
    Draft202012Validator(schema).validate(cluster)
