"""The cache of layers' facts never changes an answer."""

import random
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import formats as f
from support.environments import Environment
from support.images import Image, blob_path
from support.program import run, run_json
from support.registry import StandIn

SECRET = b"hunter2-do-not-keep"
SECRETS = dict.fromkeys(
    ["root/.ssh/id_rsa", "app/.env", "root/.aws/credentials", "etc/shadow", "app/settings.json"],
    SECRET,
)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    root = tmp_path_factory.mktemp("layer")
    Environment(root / "opt/env").torch("2.8.0+cu124", f.cuda_library("sm_80"), cuda="12.4")
    return root


@pytest.fixture
def image(base):
    return Image(base, SECRETS, env={"TOKEN": SECRET.decode()})


class Cache:
    def __init__(self, home):
        self.env = {"XDG_CACHE_HOME": str(home)}
        self.folder = home / "willrun/facts"

    def check(self, path, **env):
        return run_json("check", path, "--on", "sm_80,sm_90", env=self.env | env)

    def files(self):
        return sorted(self.folder.glob("*"))


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")


def test_a_layer_is_fetched_once(cache, image, base, tmp_path):
    with StandIn(image.layout(tmp_path / "one")) as server:
        first = cache.check(server.name)
        assert [each["verdict"] for each in first["results"]] == ["runs", "fails"]
        assert cache.check(server.name) == first
        assert [len(server.asked(blob_path(each)[-64:])) for each in image.blobs] == [1, 1]
    newer = Image(base, {"app/new.txt": b"x"})
    with StandIn(newer.layout(tmp_path / "two")) as server:
        assert [each["verdict"] for each in cache.check(server.name)["results"]] == [
            "runs",
            "fails",
        ]
        assert [len(server.asked(blob_path(each)[-64:])) for each in newer.blobs] == [0, 1]


def test_it_holds_no_secret_and_is_its_owners_alone(cache, image, tmp_path):
    assert SECRET.decode() not in str(cache.check(image.layout(tmp_path / "i")))
    assert len(cache.files()) == 2
    for path in cache.files():
        assert SECRET not in path.read_bytes()
    assert stat.S_IMODE(cache.folder.stat().st_mode) == 0o700


@pytest.mark.parametrize("seed", range(12))
def test_damage_anywhere_is_mended(cache, image, tmp_path, seed):
    layout, chance = image.layout(tmp_path / "i"), random.Random(seed)
    expected = cache.check(layout)
    path = max(cache.files(), key=lambda each: each.stat().st_size)
    whole = path.read_bytes()
    at = len(whole) * seed // 12 + chance.randrange(len(whole) // 12)
    path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
    assert cache.check(layout) == expected
    path.write_bytes(whole[:at])
    assert cache.check(layout) == expected
    assert path.read_bytes() == whole


def test_several_processes_share_it_while_it_is_cleared(cache, image, tmp_path):
    layout = image.layout(tmp_path / "i")
    expected = cache.check(layout, WILLRUN_CACHE_MB="0")
    assert cache.files() == []

    def work(number):
        if number % 3 == 0:
            run("cache", "--clear", env=cache.env)
        return cache.check(layout)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(24))) == [expected] * 24


def test_the_layers_used_longest_ago_go_first(cache, tmp_path):
    def layer(number):
        return {f"{number}/{each:0200}": b"" for each in range(1700)}  # about 0.4 MiB of names

    images = [Image(layer(number)) for number in range(3)]
    layouts = [each.layout(tmp_path / str(number)) for number, each in enumerate(images)]
    for number in (0, 1, 0, 2):
        cache.check(layouts[number], WILLRUN_CACHE_MB="1")
    kept = {each.name[:64] for each in cache.files()}
    assert kept == {blob_path(images[number].blobs[0])[-64:] for number in (0, 2)}


def test_a_cache_that_cannot_be_written_is_done_without(cache, image, put, tmp_path):
    layout = image.layout(tmp_path / "i")
    assert cache.check(layout, XDG_CACHE_HOME=str(put("a file"))) == cache.check(layout)


def test_a_wrong_layer_is_not_kept_under_the_right_digest(cache, image, put):
    other = Image({"app/libk.so": f.cuda_library("sm_90")}).blobs[0]
    forged = Image(*image.tars)
    files = {blob_path(forged.blobs[0]): other}
    path = put(forged.saved(**files), "forged.tar.part")
    with path.open() as stream:
        assert run("check", "-", env=cache.env, stdin=stream).returncode == 2
    assert run("check", path, env=cache.env).returncode == 2
    results = cache.check(put(image.saved(), "image.tar"))["results"]
    assert [each["verdict"] for each in results] == ["runs", "fails"]


def test_the_command_shows_and_clears_it(cache, image, tmp_path):
    cache.check(image.layout(tmp_path / "i"))
    size = sum(each.stat().st_size for each in cache.files())
    shown = run_json("cache", env=cache.env)
    assert (shown["folder"], shown["entries"], shown["size"]) == (str(cache.folder), 2, size)
    assert "holds 2 entries" in run("cache", env=cache.env).stdout
    (cache.folder / "notes.txt").write_text("not willrun's")
    assert run_json("cache", "--clear", env=cache.env)["freed"] == size
    assert [each.name for each in cache.files()] == ["notes.txt"]


def test_a_limit_that_is_no_number():
    done = run("cache", env={"WILLRUN_CACHE_MB": "4G"})
    assert (done.returncode, "whole number of MiB" in done.stderr) == (2, True)
