"""Images of real software on a real Debian, which umoci, skopeo and mksquashfs put together."""

import shlex
import shutil
import subprocess
from pathlib import Path

import specimens
from support.compilers import tool
from support.linked import traced
from support.packaged import sif_front, squash_folder

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
TOOLKIT = "usr/local/cuda/lib64"


def umoci(*arguments):
    subprocess.run([tool("umoci"), *arguments], check=True)


def skopeo_copy(source, target):
    subprocess.run([tool("skopeo"), "--insecure-policy", "copy", "-q", source, target], check=True)


class Built:
    """An OCI layout in `folder`, with a layer for Debian and one for each insertion."""

    def __init__(self, folder):
        self.folder, self.layout = folder, folder / "layout"
        self.name = f"{self.layout}:latest"
        self.env, self.command = {}, []
        umoci("init", "--layout", self.layout)
        umoci("new", "--image", self.name)
        self.insert(specimens.debian_root(), "/")

    def insert(self, source, place):
        umoci(
            "insert", "--image", self.name, "--history.created_by", f"COPY {place}", source, place
        )

    def delete(self, place):
        umoci("insert", "--image", self.name, "--whiteout", place)

    def start(self, *command, **env):
        self.env, self.command = env, command
        flags = [f"--config.env={name}={value}" for name, value in env.items()]
        umoci("config", "--image", self.name, *flags, *(f"--config.cmd={each}" for each in command))

    def add_environment(self, prefix):
        """Its scripts name the path that it has here, so a link leads from there."""
        place, link = "/opt/env", self.folder / "prefix"
        link.symlink_to(place)
        self.insert(prefix, place)
        self.insert(link, str(prefix))
        home = (prefix / "bin/python").readlink()
        if home.is_absolute() and not home.is_relative_to("/usr/bin"):
            link = self.folder / "python"
            link.symlink_to(f"/usr/bin/{home.resolve().name}")
            self.insert(link, str(home))
        conda = {"CONDA_PREFIX": place} if (prefix / "conda-meta").exists() else {}
        self.start("python", PATH=f"{place}/bin:{PATH}", **conda)

    def add_server(self, prefix, with_cuda=True):
        """llama.cpp's server as its own images lay it out, with CUDA in a layer below it."""
        server = prefix / "bin/llama-server"
        for name, path in traced(server).items():
            is_cuda = name.startswith("libcu")
            if path and path.is_relative_to(prefix) and (with_cuda or not is_cuda):
                place = self.folder / (f"toolkit/{TOOLKIT}" if is_cuda else "app")
                place.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, place / name)
        shutil.copy(server, self.folder / "app")
        if with_cuda:
            self.insert(self.folder / "toolkit", "/")
        self.insert(self.folder / "app", "/app")
        self.start("/app/llama-server", PATH=PATH, LD_LIBRARY_PATH=f"/app:/{TOOLKIT}")

    def saved(self, transport):
        skopeo_copy(f"oci:{self.name}", f"{transport}:{self.folder / transport}")
        return self.folder / transport

    def root(self):
        if not (self.folder / "bundle").exists():
            umoci("unpack", "--image", self.name, self.folder / "bundle")
        return self.folder / "bundle/rootfs"

    def sif(self):
        """With the scripts in which Apptainer keeps a converted image's settings."""
        settings = self.root() / ".singularity.d"
        (settings / "env").mkdir(parents=True)
        lines = [f'export {name}="{value}"\n' for name, value in self.env.items()]
        (settings / "env/10-docker2singularity.sh").write_text("".join(lines))
        words = " ".join(f'"{each}"' for each in self.command)
        (settings / "runscript").write_text(f"OCI_ENTRYPOINT=''\nOCI_CMD={shlex.quote(words)}\n")
        squashed = Path(self.folder, "squashfs")
        squash_folder(self.root(), squashed, "-comp", "lz4")
        with squashed.open("rb") as partition, (self.folder / "image.sif").open("wb") as out:
            out.write(sif_front((squashed.stat().st_size, 1, 2)))
            shutil.copyfileobj(partition, out)
        squashed.unlink()
        return self.folder / "image.sif"
