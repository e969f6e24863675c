"""How an image's layers merge. The oracles are umoci, and the image's own loader under chroot."""

import os
import posixpath
import random
import re
import subprocess
from pathlib import Path

import pytest

from support import formats as f
from support.compilers import tool
from support.images import FOLDER, HardLink, Image
from support.linked import link, traced
from support.program import check, files

NAMES = ["a", "b", "libc.so.9", "libd.so"]


def unpacked(layout):
    bundle = layout.with_name(layout.name + "-bundle")
    command = [tool("umoci"), "unpack", "--rootless", "--image", f"{layout}:latest", bundle]
    subprocess.run(command, check=True)
    return bundle / "rootfs"


def marked(mark):
    return f.cuda_library("sm_90", needed=[f"mark-{mark}"])


def marks_in(layout):
    return {path: file["needed"][0] for path, file in files(layout).items()}


def marks_on_disk(root):
    """Each file once, under the first of its names."""
    found = {}
    for path in sorted(root.rglob("*"), key=str):
        if not path.is_symlink() and path.is_file():
            mark = re.search(rb"mark-[\w-]+", path.read_bytes())[0].decode()
            found.setdefault(mark, f"/{path.relative_to(root)}")
    return {path: mark for mark, path in found.items()}


def random_layer(chance, number):
    """As engines write one: a folder before its entries, and no name twice."""
    entries, own_files = [], []

    def somewhere():
        return "/".join(chance.choices([*NAMES, ".."], k=chance.randint(1, 2)))

    def fill(folder, depth):
        names = chance.sample(NAMES, chance.randint(1, len(NAMES)))
        if number and depth and chance.random() < 0.2:
            names.insert(chance.randint(0, len(names)), ".wh..wh..opq")
        for name in names:
            path, roll = folder + name, chance.random()
            if name.startswith(".wh."):
                entries.append((path, b""))
            elif roll < 0.45 and depth < 3:
                entries.append((path, FOLDER))
                fill(path + "/", depth + 1)
            elif roll < 0.55 and number:
                entries.append((f"{folder}.wh.{name}", b""))
            elif roll < 0.68:
                entries.append((path, chance.choice(["", "/"]) + somewhere()))
            elif roll < 0.75 and own_files:
                entries.append((path, HardLink(chance.choice(own_files))))
            else:
                entries.append((path, marked(f"{number}-{len(entries)}")))
                own_files.append(path)

    fill(chance.choice(["", "./"]), 0)
    return entries


@pytest.mark.parametrize("seed", range(60))
def test_random_layers_merge_as_in_umoci(tmp_path, seed):
    chance = random.Random(seed)
    layers = [random_layer(chance, number) for number in range(chance.randint(2, 6))]
    layers.append({"kept/libk.so": marked("kept")})
    layout = Image(*layers, packing=chance.choice(list(Image.PACKERS)[::2])).layout(tmp_path / "i")
    assert marks_in(layout) == marks_on_disk(unpacked(layout))


LOWER = {"lib/libx.so": marked("x"), "lib/sub/liby.so": marked("y"), "link": "/lib", "out": "../.."}


@pytest.mark.parametrize(
    "upper",
    [
        {"link/libz.so": marked("z")},
        {"link/.wh.libx.so": b""},
        {"link/.wh..wh..opq": b""},
        {".wh.link": b""},
        {"link": FOLDER, "link/libz.so": marked("z")},
        {"out/libz.so": marked("z")},
        {"../../libz.so": marked("z")},
        {"/absolute/libz.so": marked("z")},
        {"lib/libz.so": marked("z"), "lib/.wh..wh..opq": b""},
        {"lib/sub/libz.so": marked("z"), "lib/.wh..wh..opq": b""},
        {".wh.lib": b"", "lib/libz.so": marked("z")},
        {"lib/libz.so": marked("z"), "lib/.wh.libz.so": b""},
        {"hard.so": HardLink("lib/libx.so"), "lib/libx.so": marked("z")},
        {"hard.so": HardLink("link/libx.so")},
        {"lib": marked("z")},
        {"lib/libx.so": FOLDER, "lib/libx.so/libz.so": marked("z")},
        {".wh.absent": b"", "nowhere/.wh.absent": b""},
        {".wh..wh..opq": b"", "libz.so": marked("z")},
        {},
    ],
    ids=lambda upper: ",".join(upper),
)
def test_unusual_layers_merge_as_in_umoci(tmp_path, upper):
    layout = Image(LOWER, upper, {"kept/libk.so": marked("kept")}).layout(tmp_path / "i")
    assert marks_in(layout) == marks_on_disk(unpacked(layout))


SYSTEM = "usr/lib/x86_64-linux-gnu"
PLACES = [SYSTEM, "opt/one", "opt/two", "usr/local/lib"]
CHAIN = ["libleaf.so.1", "libinner.so.1", "libouter.so.1"]


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    """A system's layer, which has a program, and libraries with code for an old GPU alone."""
    if os.geteuid() or os.uname().machine != "x86_64":
        pytest.skip("chroot needs root, and this test x86-64")
    folder = tmp_path_factory.mktemp("linked")
    libraries, needs = {}, []
    for name in CHAIN:
        needs = [link(folder / name, needs=needs, targets="sm_50")]
        libraries[name] = needs[0].read_bytes()
    program = link(folder / "program", "int main() {}", needs, "sm_90", runpath="$ORIGIN/../two")
    system = {
        "lib": "usr/lib",
        "lib64/ld-linux-x86-64.so.2": f"/{SYSTEM}/ld-linux-x86-64.so.2",
        f"{SYSTEM}/ld-linux-x86-64.so.2": Path("/lib64/ld-linux-x86-64.so.2").read_bytes(),
        f"{SYSTEM}/libc.so.6": traced(program)["libc.so.6"].read_bytes(),
        "etc/ld.so.conf": b"include /etc/ld.so.conf.d/*.conf\n",
        "opt/app/program": program.read_bytes(),
    }
    return system, libraries


def random_libraries(chance, number, libraries):
    layer = {}
    for name in CHAIN:
        for place in chance.sample(PLACES, chance.randint(0 if number else 2, 2)):
            roll, elsewhere = chance.random(), f"store/{number}/{name}"
            if roll < 0.25 and number:
                layer[f"{place}/.wh.{name}"] = b""
            elif roll < 0.5:
                relative = posixpath.relpath(elsewhere, place)
                layer[elsewhere] = libraries[name]
                layer[f"{place}/{name}"] = chance.choice([f"/{elsewhere}", relative])
            else:
                layer[f"{place}/{name}"] = libraries[name]
    if number and chance.random() < 0.3:
        layer[
            chance.choice(["opt/one/.wh..wh..opq", "store/.wh.0", "etc/ld.so.conf.d/.wh.1.conf"])
        ] = b""
    layer[f"etc/ld.so.conf.d/{chance.randint(1, 3)}.conf"] = f"/{chance.choice(PLACES)}\n".encode()
    return layer


def real_path(root, path):
    path = re.sub("^/lib/", "/usr/lib/", posixpath.normpath(path))
    if not (root / path[1:]).is_symlink():
        return path
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), (root / path[1:]).readlink()))


def loaded_under_chroot(root, env):
    """The real path of each library, or None. NVIDIA's toolkit runs ldconfig first."""
    subprocess.run(["/sbin/ldconfig", "-r", root], capture_output=True, check=True)
    listing = subprocess.run(
        ["/opt/app/program"],
        # Without /proc, the loader must be told where the program lies.
        env=env | {"LD_TRACE_LOADED_OBJECTS": "1", "LD_ORIGIN_PATH": "/opt/app"},
        preexec_fn=lambda: os.chroot(root),
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    found = {}
    for name, place in re.findall(r"(\S+) => (not found|\S+)", listing):
        found.setdefault(name, None if place == "not found" else real_path(root, place))
    return {name: found[name] for name in CHAIN if name in found}


@pytest.mark.parametrize("seed", range(40))
def test_libraries_resolve_as_under_chroot(tmp_path, linked, seed):
    """Each library that loads is named in a finding, since it has no code for this GPU."""
    chance = random.Random(seed)
    system, libraries = linked
    layers = [random_libraries(chance, number, libraries) for number in range(3)]
    env = {"LD_LIBRARY_PATH": "/" + chance.choice(PLACES)} if seed % 2 else {}
    image = Image(system, *layers, env=env, command=["/opt/app/program"], packing="")
    layout = image.layout(tmp_path / "i")
    root = unpacked(layout)
    expected = loaded_under_chroot(root, env)

    findings = check(layout, "sm_90").findings
    lacking = {"missing-library", "library-not-on-path"}
    missing = {each["subject"] for each in findings if each["code"] in lacking}
    assert missing == {name for name, path in expected.items() if path is None}
    if not missing:
        loaded = {each["file"] for each in findings if each["code"] == "no-code-for-device"}
        assert {real_path(root, each) for each in loaded} == set(expected.values())
