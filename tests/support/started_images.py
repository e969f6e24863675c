"""Images with one program for a GPU, and NVIDIA's libcuda in the places where images have it."""

import json
import shlex
import struct
import tempfile
from pathlib import Path

from support import formats as f
from support.images import Image, write_files
from support.packaged import sif, squashfs
from support.program import check

COMPAT = "/usr/local/cuda-12/compat"
BASE = {
    "/etc/debian_version": "12",
    "/etc/ld.so.conf": "include /etc/ld.so.conf.d/*.conf\n",
    "/etc/ld.so.conf.d/libc.conf": "/usr/local/lib\n",
    "/etc/ld.so.conf.d/x86_64-linux-gnu.conf": "/lib/x86_64-linux-gnu\n",
    "/lib": Path("usr/lib"),
    "/usr/lib/x86_64-linux-gnu/libc.so.6": f.elf(soname="libc.so.6"),
    "/usr/local/cuda": Path("cuda-12"),
}


def program(targets="sm_70 sm_89 sm_90", sections=(), toolkit=120, **options):
    code = [(".nv_fatbin", f.fatbin(*targets.split(), toolkit=toolkit))] if targets else []
    return {"/app/serve": f.elf([*code, *sections], type=2, **options)}


def libcuda(version, note=None, folder=COMPAT):
    """A driver's library and its link. A `note` is the CUDA level and the branches it serves."""
    content = f.elf(needed=["libc.so.6"], soname="libcuda.so.1")
    if note:
        fields = {"CUDA version": note[0], "driver": note[1], "device": [1, 2, 12, 13, 14]}
        text = json.dumps(fields).encode() + b"\0"
        segment = struct.pack("<III20s", 19, len(text), 0, b"NVIDIA Corporation") + f.pad(text, 4)
        content = bytearray(content)
        struct.pack_into("<Q", content, 32, len(content))
        struct.pack_into("<H", content, 56, 1)
        size = len(segment)
        content += struct.pack("<II6Q", 4, 4, len(content) + 56, 0, 0, size, size, 4) + segment
    name = f"libcuda.so.{version}"
    return {f"{folder}/{name}": bytes(content), f"{folder}/libcuda.so.1": Path(name)}


class Started:
    """`files` map absolute paths to bytes, to text, or to a Path for a link."""

    def __init__(self, folder, *files, cpu="amd64", **env):
        self.folder, self.env, self.files = folder, env, BASE | program()
        for more in files:
            self.files |= more
        layer = {path[1:]: self.entry(what) for path, what in self.files.items()}
        image = Image(layer, env=env, command=["/app/serve"], cpu=cpu, packing="")
        self.path = image.layout(Path(tempfile.mkdtemp(dir=folder)))

    @staticmethod
    def entry(what):
        if isinstance(what, Path):
            return str(what)
        return what.encode() if isinstance(what, str) else what

    def unpack(self, folder):
        links = {path: what for path, what in self.files.items() if isinstance(what, Path)}
        plain = self.files.keys() - links.keys()
        write_files(folder, {path[1:]: self.entry(self.files[path]) for path in plain})
        for path, target in links.items():
            (folder / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            (folder / path[1:]).symlink_to(target)
        return folder

    def sif(self):
        exports = "".join(f"export {name}={shlex.quote(each)}\n" for name, each in self.env.items())
        files = self.files | {
            "/.singularity.d/env/10-docker2singularity.sh": exports,
            "/.singularity.d/runscript": "OCI_ENTRYPOINT='\"/app/serve\"'\n",
        }
        partition = squashfs({path[1:]: self.entry(what) for path, what in files.items()})
        path = self.path.with_suffix(".sif")
        path.write_bytes(sif((partition, 1, 2)))
        return path

    def check(self, machine):
        return check(self.path, machine)

    def assert_cured(self, machine, code):
        """The image runs once the finding's first fix is added to its Dockerfile."""
        files, env = dict(self.files), dict(self.env)
        commands = self.check(machine)[code]["fixes"][0]["commands"]
        assert commands
        for command in commands:
            kind, *words = shlex.split(command)
            if kind == "ENV":
                name, value = words[0].split("=", 1)
                env[name] = value.replace(f"${name}", env.get(name, ""))
            else:
                assert [kind, *words[:2]] == ["RUN", "rm", "-f"]
                for path in words[2:]:
                    del files[path]
        answer = Started(self.folder, files, **env).check(machine)
        assert answer.verdict == "runs", (commands, answer.findings)
