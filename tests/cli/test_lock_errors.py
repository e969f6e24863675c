"""Locks that are malformed, newer than willrun, or saved in another way."""

import json

import pytest

from support.index import sha256_of, write_wheel
from support.installers import Plan, error_of
from support.lock_seeds import HASH, PIP_REPORT, PYLOCK, UV_LOCK

SEEDS = {"pylock.toml": PYLOCK, "uv.lock": UV_LOCK, "report.json": PIP_REPORT}
# Without the wheels that lie in files, since those files do not exist.
SAMPLES = {name: text.replace("file:///", "https://files.example/") for name, text in SEEDS.items()}
SECRET_URL = "https://user:secret@files.example"


def write(folder, name, text):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder / name


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        (
            "pylock.toml",
            '"1.0"',
            '"2.0"',
            "version 2.0 of pylock.toml, which needs a newer willrun",
        ),
        ("uv.lock", "version = 1", "version = 2", "version 2 of uv.lock, which needs a newer"),
        ("report.json", '"1"', '"2"', "version 2 of pip's report, which needs a newer"),
        ("pylock.toml", '"1.0"', f'"{SECRET_URL}"', "this is no version of pylock.toml"),
        ("pylock.toml", 'lock-version = "1.0"', "", '"lock-version" is missing'),
        ("pylock.toml", '">=3.10"', '"new"', "the versions of Python should be specifiers"),
        ("pylock.toml", "'cpu' in extras", "extras == 'cpu'", "the marker is malformed"),
        ("pylock.toml", "'cpu' in extras", "colour == 'red'", "the marker is malformed"),
        ("pylock.toml", 'name = "tip"', 'name = "../tip"', "a name should be of letters"),
        ("pylock.toml", 'name = "tip"', "name = 3", '"name" should be a string'),
        ("pylock.toml", 'name = "tip"', 'name = "k"', "k would be installed twice"),
        ("pylock.toml", '"2.0+cpu"', '"2/0"', "the version is malformed"),
        ("pylock.toml", HASH, "../../x", "sha256 should be 64 hexadecimal digits"),
        ("pylock.toml", "size = 12", "size = -1", '"size" should be a whole number'),
        ("pylock.toml", "/k-2.0%2B", "/k%0A-2.0%2B", "a wheel's name should be like"),
        ("pylock.toml", ", path = 'wheels/k.whl'", "", "neither a URL nor a path"),
        ("pylock.toml", '"tests"', SECRET_URL, "not valid TOML"),
        ("pylock.toml", '"tests"', f'{{"{SECRET_URL}" = 1, "{SECRET_URL}" = 2}}', "not valid TOML"),
        ("pylock.toml", '"tests"', "“tests”", "typographic quotes"),
        ("pylock.toml", "by = ", "by\u00a0= ", "no-break space"),
        ("pylock.toml", '"tests"', "[" * 100_000, "nested"),
        ("pylock.toml", "created-by", "a." * 100_000 + "a", "a key has more than 32 parts"),
        ("pylock.toml", "[packages.vcs]", "[" + "'a'." * 100_000 + "a]", "more than 32 parts"),
        ("pylock.toml", "[packages.vcs]", "[[[", "not valid TOML"),
        ("uv.lock", "[manifest]", "<<<<<<< HEAD", "unresolved merge conflict"),
        ("uv.lock", '"part", extra', '"gone", extra', "gone is needed, but the lock has no such"),
        ("uv.lock", 'version = "2.0+cpu", ', "", "has k more than once"),
        ("uv.lock", '"2.0+cpu", ', '"3", ', "has no k of this version and source"),
        ("report.json", '"name": "K"', '"name": ["K"]', '"name" should be a string'),
        ("report.json", '.tar.gz"', ".tar.gz", "not valid JSON"),
        ("report.json", '"25.1"', "[" * 1000, "nested more than 32 deep"),
    ],
    ids=lambda value: value[:24],
)
def test_a_fault_is_named_with_its_line(tmp_path, name, old, new, cause):
    text = SAMPLES[name]
    line = text[: text.index(old)].count("\n") + 1
    error = error_of(write(tmp_path, name, text.replace(old, new, 1)))
    assert f"{name}: line {line}: " in error
    assert cause in error
    assert "secret" not in error


@pytest.mark.parametrize("name", SAMPLES)
def test_a_lock_that_was_cut_short_is_an_error(tmp_path, name):
    text = SAMPLES[name]
    error = error_of(write(tmp_path, name, text[: text.index("@files.example") + 4]))
    assert "not valid" in error
    assert "secret" not in error


def test_a_broken_pyproject_is_named(tmp_path):
    write(tmp_path, "pyproject.toml", "[tool.uv]\ndefault-groups = 1\n")
    assert "pyproject.toml: line 2: " in error_of(write(tmp_path, "uv.lock", UV_LOCK))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("pylock.toml", '"1.0"', '"1.7"\nnovel = { a = 1.5 }'),
        ("uv.lock", "revision = 3", "revision = 99\nnovel = [true]"),
        ("report.json", '"1"', '"1.1", "novel": null'),
    ],
)
def test_a_newer_revision_reads(tmp_path, name, old, new):
    assert old in SAMPLES[name]
    expected = Plan(write(tmp_path, name, SAMPLES[name])).wheels
    assert Plan(write(tmp_path, name, SAMPLES[name].replace(old, new, 1))).wheels == expected


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_copy_from_windows_reads_under_any_name(tmp_path, name, encoding):
    flags = "--extra cpu" if name == "uv.lock" else ""
    expected = Plan(write(tmp_path, name, SAMPLES[name]), flags).packages
    assert expected["k"]["wheel"].startswith("k-2.0+cpu-1-cp310-abi3")
    copy = write(tmp_path, "copy", SAMPLES[name].replace("\n", "\r\n").encode(encoding))
    assert Plan(copy, flags).packages == expected


def test_a_report_reads_with_its_keys_sorted_on_one_line(tmp_path):
    text = json.dumps(json.loads(SAMPLES["report.json"]), sort_keys=True)
    assert set(Plan(write(tmp_path, "out", text)).wheels) == {"app", "b", "c", "k"}


def test_the_hash_of_an_old_report_is_checked(tmp_path):
    wheel = write_wheel(tmp_path, "a", "1.0")

    def report(digest):
        download = {"url": wheel.as_uri(), "archive_info": {"hash": f"sha256={digest}"}}
        item = {"download_info": download, "metadata": {"name": "a", "version": "1.0"}}
        return write(tmp_path, "out", json.dumps({"version": "0", "install": [item]}))

    assert Plan(report(sha256_of(wheel))).installed == {"a": wheel.name}
    assert HASH[:12] in error_of(report(HASH))


def test_a_python_without_its_last_number_meets_a_range_that_has_one(tmp_path):
    lock = write(tmp_path, "pylock.toml", SAMPLES["pylock.toml"].replace(">=3.10", "==3.12.4"))
    assert Plan(lock).host == "linux x86_64 3.12"
    assert Plan(lock, "--python 3.12").installed
    assert Plan(lock, "--python 3.11").codes == ["wrong-python"]


def test_a_package_and_the_environments_may_refuse_a_host(tmp_path):
    lock = write(tmp_path, "pylock.toml", SAMPLES["pylock.toml"])
    assert Plan(lock).host == "linux x86_64 3.11"
    assert Plan(lock, "--python 3.10").codes == ["wrong-python"]
    assert Plan(lock, "--on m2 --os macos13").codes == ["wrong-platform"]
    assert Plan(lock, "--on m2 --os macos14").installed
