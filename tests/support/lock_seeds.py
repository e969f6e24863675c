"""Sound inputs for the fuzz targets of fuzz/lock_targets.h."""

import json

HASH = "ab" * 32
FILES = "https://user:secret@files.example"
NATIVE = "k-2.0%2Bcpu-1-cp310-abi3-manylinux_2_17_x86_64.manylinux2014_x86_64.whl"

PYLOCK = f"""lock-version = "1.0"
created-by = "tests"
requires-python = ">=3.10"
environments = ["sys_platform == 'linux'", "os_name == 'nt' or platform_release >= '23'"]
extras = ["cpu"]
dependency-groups = ["lint"]
default-groups = ["default"]

[[packages]]
name = "app"
directory = {{ path = ".", editable = true }}
dependencies = [{{ name = "k" }}]

[[packages]]
name = "k"
version = "2.0+cpu"
marker = "'cpu' in extras or 'default' in dependency_groups"
requires-python = "~=3.11"
sdist = {{ url = "{FILES}/k-2.0.tar.gz", upload-time = 2026-01-02T03:04:05Z }}
wheels = [
    {{ url = "{FILES}/{NATIVE}", size = 12, hashes = {{ sha256 = "{HASH}" }} }},
    {{ name = "k-2.0-cp313-cp313t-win_amd64.whl", path = 'wheels/k.whl' }},
]

[[packages]]
name = "local"
archive = {{ url = "file:///C:/local-1!1.0-py3-none-any.whl#sha256={HASH}" }}

[[packages]]
name = "tip"
[packages.vcs]
type = "git"  # déjà
"clé" = \"\"\"a \\
  é\"\"\"
"""

UV_LOCK = f"""version = 1
revision = 3
requires-python = ">=3.10"
supported-markers = ["sys_platform != 'darwin'"]
conflicts = [[{{ package = "app", extra = "cpu" }}, {{ package = "app", group = "gpu" }}]]

[manifest]
members = ["app", "part"]

[[package]]
name = "app"
version = "0.1"
source = {{ editable = "." }}
dependencies = [{{ name = "part", extra = ["more"] }}]

[package.optional-dependencies]
cpu = [{{ name = "k", version = "2.0+cpu", marker = "extra == 'extra-3-app-cpu'" }}]

[package.dev-dependencies]
gpu = [{{ name = "k", version = "1.0", source = {{ registry = "wheels" }} }}]

[package.metadata]
provides-extras = ["cpu", "empty"]

[[package]]
name = "k"
version = "1.0"
source = {{ registry = "wheels" }}
resolution-markers = ["python_full_version < '3.12'"]
wheels = [{{ path = "k-1.0-py3-none-macosx_11_0_universal2.whl" }}]

[[package]]
name = "k"
version = "2.0+cpu"
source = {{ registry = "{FILES}/simple" }}
resolution-markers = ["python_full_version >= '3.12'"]
sdist = {{ url = "{FILES}/k-2.0.tar.gz" }}
wheels = [{{ url = "{FILES}/{NATIVE}", hash = "sha256:{HASH}", size = 12 }}]

[[package]]
name = "local"
version = "1.0"
source = {{ path = "local-1.0-py3-none-any.whl" }}
wheels = [{{ filename = "local-1.0-py3-none-any.whl" }}]

[[package]]
name = "part"
source = {{ virtual = "part" }}

[package.optional-dependencies]
more = [{{ name = "local", marker = "os_name == 'nt'" }}]
"""

SCRIPT_MANIFEST = """requirements = [{ name = "k", marker = "os_name != 'nt'", extras = ["a"] }]
dependency-groups = { dev = [{ name = "local" }] }"""


def pip_item(name, url, requires=(), **fields):
    metadata = {"name": name, "version": "1.0", "requires_python": ">=3.9"}
    return {
        "download_info": {"url": url, "archive_info": {"hashes": {"sha256": HASH}}},
        "metadata": {**metadata, "requires_dist": list(requires)},
        **fields,
    }


PIP_REPORT = json.dumps(
    {
        "version": "1",
        "pip_version": "25.1",
        "install": [
            pip_item("K", f"{FILES}/{NATIVE}", ["b[x]; extra == 'cpu'"], requested_extras=["cpu"]),
            pip_item(
                "b", "file:///w/b-1.0-py3-none-any.whl", ["c>1; extra == 'x'"], is_direct=True
            ),
            pip_item("c", f"{FILES}/c-1.0.tar.gz", requested=True),
            pip_item("app", "", download_info={"url": "file:///project", "dir_info": {}}),
        ],
        "environment": {
            "sys_platform": "linux",
            "platform_machine": "x86_64",
            "python_version": "3.12",
        },
    },
    indent=1,
)


def pylocks(_folder):
    return [PYLOCK]


def uv_locks(_folder):
    settings = '[tool.uv]\ndefault-groups = ["gpu"]\n'
    script = UV_LOCK.replace('members = ["app", "part"]', SCRIPT_MANIFEST)
    return [UV_LOCK, f"{UV_LOCK}\n==> {settings}", script]


def pip_reports(_folder):
    return [PIP_REPORT]


def requirements(_folder):
    listed = (
        "-i https://ada:${TOKEN}@index.example/simple  # ours\n"
        "torch[opt]==2.8.0 ; os_name == 'posix' \\\n  --hash=sha256:00\n"
        "-e ./project[gpu]\nkernels-1.0.tar.gz\nhttps://forge.example/a/b/archive/main.zip\n"
        "-e git+https://forge.example/a/b.git@v1#egg=b\nc[d] @ git+ssh://git@forge.example/c\n"
    )
    return [listed, "vllm[audio]>=0.36"]


MAKERS = (pylocks, uv_locks, pip_reports, requirements)
