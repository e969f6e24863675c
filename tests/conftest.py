import json
import os

import pytest

import specimens

pytest.register_assert_rewrite("support")

# These come after the line above.
from support.environments import Environment  # noqa: E402
from support.index import Index  # noqa: E402
from support.projects import Project  # noqa: E402
from support.roots import Devices, Root, unpack_captures  # noqa: E402

pytest_plugins = ["support.every_code"]

# The suite itself runs in GitHub Actions, where each check would write to that job's summary.
for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY"):
    os.environ.pop(name, None)

HOST = {"os": "linux", "live": "yes", "pci_bus": "yes", "container": "no", "wsl": "no"}


@pytest.fixture
def put(tmp_path):
    """Writes a file under a fresh folder and returns its path."""

    def write(content, name="libk.so"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def skip_when_unavailable():
    try:
        return (yield)
    except specimens.UnavailableError as reason:
        raise pytest.skip.Exception(str(reason)) from None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from skip_when_unavailable())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from skip_when_unavailable())


@pytest.fixture
def project(tmp_path):
    (tmp_path / "wheels").mkdir()
    with Index(tmp_path / "wheels") as index:
        yield Project(tmp_path, index)


@pytest.fixture
def root(tmp_path):
    return Root(tmp_path / "root")


@pytest.fixture(scope="session")
def captures(tmp_path_factory):
    return unpack_captures(tmp_path_factory.mktemp("captures"))


@pytest.fixture(scope="session")
def no_real_gpu():
    """Stand-ins are joined with what this machine has, so their tests need it to have nothing."""
    if Devices().all:
        pytest.skip("this machine has a GPU of its own")


@pytest.fixture
def machine(put):
    """Writes a snapshot with these sources."""

    def write(host=None, **sources):
        return put(
            json.dumps({"format": 1, "sources": {"host": [HOST | (host or {})], **sources}}),
            "fleet/node.json",
        )

    return write


@pytest.fixture
def venv(tmp_path):
    return Environment(tmp_path / "env")
