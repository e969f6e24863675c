"""Kubernetes nodes as the labellers leave them, and the scheduler's rule for affinities."""

import json

NFD = "feature.node.kubernetes.io/"
# The product, its family and its compute capability.
NVIDIA = {
    "v100": ("Tesla-V100-SXM2-16GB", "volta", "7.0"),
    "t4": ("Tesla-T4", "turing", "7.5"),
    "a100": ("NVIDIA-A100-SXM4-80GB", "ampere", "8.0"),
    "a10": ("NVIDIA-A10", "ampere", "8.6"),
    "l4": ("NVIDIA-L4", "ada-lovelace", "8.9"),
    "h100": ("NVIDIA-H100-80GB-HBM3", "hopper", "9.0"),
}
DRIVERS = {"535.104.05": "12.2", "570.133.07": "12.8", "580.95.05": "13.0"}


def node(name, labels=None, capacity=None, architecture="amd64"):
    usual = {
        "kubernetes.io/arch": architecture,
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"labels": usual | (labels or {}), "name": name},
        "spec": {"taints": [{"effect": "NoSchedule", "key": "dedicated"}]},
        "status": {
            "capacity": {"cpu": "64", "pods": "110"} | (capacity or {}),
            "images": [{"names": ["registry.example/app:1"], "sizeBytes": 1 << 33}],
            "nodeInfo": {
                "architecture": architecture,
                "operatingSystem": "linux",
                "osImage": "Ubuntu 20.04.6 LTS",
            },
        },
    }


def gfd(gpu, driver="580.95.05", count=1, *, old=False):
    """The labels of GPU Feature Discovery. An old release writes only the deprecated versions."""
    product, family, capability = NVIDIA[gpu]
    labels = {"gpu.product": product, "gpu.family": family, "gpu.count": str(count)}

    def spread(prefix, version, third="rev"):
        for part, value in zip(("major", "minor", third), version.split("."), strict=False):
            labels[f"{prefix}.{part}"] = value

    spread("gpu.compute", capability)
    for of, version in ("driver", driver), ("runtime", DRIVERS[driver]):
        spread(f"cuda.{of}", version)
        if not old:
            spread(f"cuda.{of}-version", version, "revision")
            labels[f"cuda.{of}-version.full"] = version
    return {f"nvidia.com/{key}": value for key, value in labels.items()}


def node_list(*nodes):
    listing = {"apiVersion": "v1", "items": nodes, "kind": "List", "metadata": {}}
    return json.dumps(listing, indent=4) + "\n"


def admits(affinity, each):
    """Terms are alternatives, their requirements must all hold, and an empty term admits none."""

    def holds(requirement, values):
        value, wanted = values.get(requirement["key"]), requirement.get("values")
        assert bool(wanted) == (requirement["operator"] != "DoesNotExist")
        return {
            "In": lambda: value in wanted,
            "NotIn": lambda: value not in wanted,
            "DoesNotExist": lambda: value is None,
        }[requirement["operator"]]()

    def meets(term):
        fields, expressions = term.get("matchFields", []), term.get("matchExpressions", [])
        # The API server refuses any other.
        assert all(len(field["values"]) == 1 for field in fields)
        return (
            bool(fields or expressions)
            and all(holds(field, {"metadata.name": each["metadata"]["name"]}) for field in fields)
            and all(holds(label, each["metadata"]["labels"]) for label in expressions)
        )

    return any(map(meets, terms_of(affinity)))


def terms_of(affinity):
    required = affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    return required["nodeSelectorTerms"]
