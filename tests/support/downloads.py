"""A small lock with a wheel of each kind, for the tests of how wheels are fetched."""

import base64
import json
import random

import pytest

from support import formats as f
from support.environments import MODULE
from support.index import Index, sha256_of, write_wheel
from support.program import run
from support.registry import tool

SECRET = "s3cret"  # part of every password, token and signature here
NATIVE = "cp311-cp311-manylinux_2_17_x86_64"
MACHINES = ("--on", "sm_80,sm_75", "--os", "linux", "--cpu", "x86_64", "--python", "3.11")


def noise(size, seed=1):
    return random.Random(seed).randbytes(size)


def native_wheel(folder, name="kernels", target="sm_80", size=1_500_000):
    files = {
        f"{name}/__init__.py": "from . import _C\n",
        f"{name}/weights.dat": noise(size),
        f"{name}/_C.{MODULE}": f.cuda_library(target),
    }
    return write_wheel(folder, name, "1.0+cu1", NATIVE, files=files, stored=True)


def write_lock(path, wheels, place, hashes=True, sizes=True):
    """`place` gives a wheel's URL, or else its path."""
    lines = ['lock-version = "1.0"', 'created-by = "tests"']
    for wheel in wheels:
        name, version = wheel.name.split("-")[:2]
        where = str(place(wheel))
        lines += ["[[packages]]", f'name = "{name}"', f'version = "{version}"']
        lines += ["[[packages.wheels]]", f"{'url' if '://' in where else 'path'} = '{where}'"]
        lines += [f"size = {wheel.stat().st_size}"] * sizes
        lines += [f'hashes = {{ sha256 = "{sha256_of(wheel)}" }}' if hashes else "hashes = {}"]
    path.write_text("\n".join(lines) + "\n")
    return path


class Project:
    """`front` is pure Python with much data. Its sources import `kernels`, which is for sm_80."""

    def __init__(self, folder, index):
        self.folder, self.index = folder, index
        self.cache = folder / "cache"
        self.kernels = native_wheel(folder / "wheels")
        self.small = write_wheel(folder / "wheels", "small", "1", files={"small.py": ""})
        files = {
            "front/__init__.py": "from . import core\n",
            "front/first.dat": noise(1_000_000),
            "front/core.py": "import kernels\n",
            "front/second.dat": noise(1_000_000, 2),
        }
        self.front = write_wheel(
            folder / "wheels", "front", "1", requires=["kernels", "small"], files=files, stored=True
        )
        self.wheels = [self.front, self.kernels, self.small]
        self.lock()

    def lock(self, place=None, **options):
        place = place or self.index.url_of
        self.path = write_lock(self.folder / "pylock.toml", self.wheels, place, **options)

    def variables(self, more=None):
        return {"WILLRUN_CACHE_DIR": str(self.cache), **(more or {})}

    def check(self, *flags, env=None):
        """It sees that no secret gets out."""
        self.index.requests.clear()
        done = run("check", self.path, *MACHINES, "--json", *flags, env=self.variables(env))
        secrets = [SECRET]
        if self.index.login:
            secrets.append(base64.b64encode(":".join(self.index.login).encode()).decode())
        kept = [path.name + path.read_text("latin-1") for path in self.cache.glob("*")]
        for text in [done.stdout, done.stderr, *kept]:
            assert not any(secret in text for secret in secrets)
        return done

    def verdicts(self, *flags, env=None):
        done = self.check(*flags, env=env)
        assert done.returncode != 2, done.stderr
        return " ".join(result["verdict"] for result in json.loads(done.stdout)["results"])

    def refusal(self, *flags, env=None):
        done = self.check(*flags, env=env)
        assert done.returncode == 2, done.stdout
        return done.stderr

    def is_cached(self, wheel):
        return any(self.cache.glob(f"{sha256_of(wheel)}*"))


@pytest.fixture
def project(tmp_path):
    tool("curl")
    with Index(tmp_path / "wheels") as index:
        yield Project(tmp_path, index)
