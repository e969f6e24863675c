"""Each JSON output against its schema, which must also name every field."""

import json

import pytest
from jsonschema import Draft202012Validator
from referencing import Registry, Resource

from support import formats as f
from support import standins as s
from support.environments import TORCH_28, rocblas
from support.images import Image
from support.operators import OPERATOR_TABLE
from support.program import MOCK_TRAINING, ROOT, run, run_json
from support.watched import Watched


def closed(schema):
    """The published schemas allow new fields; here an undescribed one is a fault."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return inner | {"additionalProperties": False} if "properties" in inner else inner


SCHEMAS = {path.name: closed(json.loads(path.read_text())) for path in (ROOT / "schemas").iterdir()}
REGISTRY = Registry().with_resources(
    (name, Resource.from_contents(each)) for name, each in SCHEMAS.items()
)


def validate(name, document):
    Draft202012Validator(SCHEMAS[f"{name}.json"], registry=REGISTRY).validate(document)


@pytest.mark.parametrize("name", SCHEMAS)
def test_each_is_a_valid_schema(name):
    Draft202012Validator.check_schema(SCHEMAS[name])


def test_every_output(put, venv, root, tmp_path):
    root.amd(1, 3).amd(2, 9, 100306, 0x164E).nvidia(1, "1b06").pci("0000:00:02.0", "8086:9a49", "")
    for name, content in (rocblas("lib", "gfx1100") | {"lib/libhipblas.so.2": f.elf()}).items():
        put(content, f"root/opt/rocm/{name}")
    venv.torch("2.8.0+cu128", f.cuda_library(TORCH_28), cuda="12.8")
    library, damaged = put(f.cuda_library("sm_60")), put(b"\x7fELF", "bad/libk.so").parent
    fleet, gone = put("{", "fleet/bad.json").parent, tmp_path / "gone"
    validate("snapshot-saved", run_json("snapshot", "--on", root, "-o", fleet))
    log = put("no kernel image is available for execution\nundefined symbol: x\n", "log")
    commands = [
        ("snapshot", "--on", root),
        ("snapshot",),
        ("devices", "--on", root, "--on", fleet),
        ("inspect", library, damaged, gone),
        ("check", library, venv, damaged, gone, "--on", root),
        ("check", library, "--on", fleet),
        ("check", library, "--config", put('tool.willrun.on = "t4"', "settings.toml")),
        ("check", put(Image({"app/libk.so": library.read_bytes()}).saved(), "image"), "--on", root),
        ("cache",),
        ("cache", "--clear"),
        ("pick", library, damaged, gone, "--on", root),
        ("why", log, "--in", venv, "--on", root),
        ("explain", "cpu-only", "least-driver", "nope"),
        ("route", "--backends", "fn=f,x,3:eager", "--dynamo", "3:a=1"),
        ("route", "--inductor", "3:a=1", "--graph", "3"),
        ("bisect", "--logs", tmp_path, "--", *MOCK_TRAINING, "2", "sys.exit(3 in compiled)"),
        ("ops", "--yaml", put(OPERATOR_TABLE, "table.yaml"), "--generate", tmp_path),
        ("ops", "--yaml", tmp_path / "table.yaml", "sin", "nope"),
        *(("export", form, "--on", root) for form in ("labels", "env", "variants")),
    ]
    for command in commands:
        validate(command[0], run_json(*command))
    script = f"LD_PRELOAD=libgone.so cat {log}; exit 1"
    validate("run", Watched("sh", "-c", script, flags=("--on", root)).report)
    validate("check", run_json(env={"VIRTUAL_ENV": str(venv.folder)}))
    validate("snapshot", json.loads((ROOT / "tests/data/snapshot-format-1.json").read_text()))
    described = {
        line.split()[0]
        for line in run("--help")
        .stdout.split("Subcommands:")[1]
        .split("\n\n")[0]
        .strip()
        .splitlines()
    }
    assert described == {command[0] for command in commands} | {"run"}


def test_a_live_machine_with_partitions(tmp_path, no_real_gpu):
    gpu = s.nvidia_gpu(1, mig=1) | {"mig.0.uuid": "MIG-a", "mig.0.gi": 1, "mig.0.ci": 0}
    document = run_json("devices", env=s.install(tmp_path, "nvml", s.nvml([gpu])))
    assert document["devices"][0]["partitions"]
    validate("devices", document)
