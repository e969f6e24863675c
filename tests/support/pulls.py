"""The fixtures and assertions that the tests of registries share."""

import json
import os
import random
import shutil

import pytest

from support import formats as f
from support.images import Image
from support.program import run
from support.registry import (
    LOGIN,
    StandIn,
    real_registry,
)

SECRET = "s3cret"  # part of every password, token and signature here
IMPATIENT = {"WILLRUN_NETWORK_TIMEOUT": "1"}


@pytest.fixture(scope="module")
def layout(tmp_path_factory):
    """Its top layer is 3 MB that do not compress, with the program at their end."""
    weights = random.Random(1).randbytes(3_100_000)
    top = {"app/weights": weights, "app/serve": f.cuda_library("sm_80")}
    image = Image({"app/serve": f.cuda_library("sm_75")}, top, command=["/app/serve"])
    return image.layout(tmp_path_factory.mktemp("layout"))


@pytest.fixture(scope="module")
def with_tokens(layout, tmp_path_factory):
    with real_registry(tmp_path_factory.mktemp("tokens")) as registry:
        registry.private = registry.push(layout, "team/app:1")
        registry.public = registry.push(layout, "public/app:latest", "--format=v2s2")
        yield registry


@pytest.fixture
def server(layout):
    with StandIn(layout) as stand_in:
        stand_in.layer = max(stand_in.blobs, key=lambda digest: len(stand_in.blobs[digest]))
        yield stand_in


@pytest.fixture
def pull(tmp_path):
    """Checks an image with an empty cache, and sees that no secret gets out."""

    def check(name, env=None):
        cache = tmp_path / "cache"
        shutil.rmtree(cache, ignore_errors=True)
        env = {"XDG_CACHE_HOME": str(cache), **(env or {})}
        done = run("check", name, "--on", "sm_80,sm_75", "--json", env=env)
        kept = [path.read_bytes().decode("latin-1") for path in cache.rglob("*") if path.is_file()]
        for text in [done.stdout, done.stderr, *kept]:
            assert SECRET not in text and LOGIN not in text
        return done

    return check


def assert_judged(done):
    assert done.returncode == 1, done.stderr
    assert [result["verdict"] for result in json.loads(done.stdout)["results"]] == ["runs", "fails"]


def assert_refused(done, *causes):
    assert done.returncode == 2, done.stdout
    for cause in causes:
        assert cause in done.stderr


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return {"PATH": f"{path.parent}:{os.environ['PATH']}"}
