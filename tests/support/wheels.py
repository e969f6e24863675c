"""Made-up wheels that uv and pip really install, and a lock that names them by path."""

import base64
import csv
import hashlib
import io
import stat
import zipfile

from support import formats as f
from support.environments import MODULE


class Executable(bytes):
    """A member with its execute bits set."""


class Link(str):
    """A member that is a symbolic link to this name."""

    __slots__ = ()


def members_of(name, version, files, requires=(), tag="py3-none-any"):
    """With the dist-info. `{data}` in a path stands for the wheel's .data folder."""
    stem = f"{name.replace('-', '_')}-{version}"
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    fields += [f"Requires-Dist: {each}" for each in requires]
    members = {path.replace("{data}", f"{stem}.data"): content for path, content in files.items()}
    members[f"{stem}.dist-info/METADATA"] = "\n".join([*fields, "", "Requires-Dist: prose"])
    members[f"{stem}.dist-info/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n"
    record = io.StringIO()
    for path, content in members.items():
        data = bytes_of(content)
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        csv.writer(record).writerow([path, f"sha256={digest}", len(data)])
    members[f"{stem}.dist-info/RECORD"] = f"{record.getvalue()}{stem}.dist-info/RECORD,,\r\n"
    return members


def bytes_of(content):
    return content.encode() if isinstance(content, str) else content


def zipped(members):
    modes = {Executable: stat.S_IFREG | 0o755, Link: stat.S_IFLNK | 0o777}
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for path, content in members.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = modes.get(type(content), stat.S_IFREG | 0o644) << 16
            archive.writestr(entry, bytes_of(content), zipfile.ZIP_DEFLATED)
    return out.getvalue()


class PathLock:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / "pylock.toml"
        self.wheels = []
        self.path.write_text('lock-version = "1.0"\ncreated-by = "a test"\n')

    def __fspath__(self):
        return str(self.path)

    def add(self, name, version, files, requires=(), tag="py3-none-any"):
        return self.add_zip(name, version, members_of(name, version, files, requires, tag), tag)

    def add_zip(self, name, version, members, tag="py3-none-any"):
        wheel = self.path.with_name(f"{name.replace('-', '_')}-{version}-{tag}.whl")
        wheel.write_bytes(zipped(members))
        self.wheels.append(wheel)
        digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
        with self.path.open("a") as out:
            out.write(f'\n[[packages]]\nname = "{name}"\nversion = "{version}"\n')
            out.write(f'wheels = [{{path = "{wheel.name}", hashes = {{sha256 = "{digest}"}}}}]\n')
        return self


def torch_files(library):
    return {
        "torch/__init__.py": "import ctypes\nfrom torch._C import *\n",
        "torch/version.py": "__version__ = '2.8.0+cu124'\ncuda: Optional[str] = '12.4'\n",
        f"torch/_C.{MODULE}": f.elf(needed=["libtorch_cuda.so"], runpath="$ORIGIN/lib"),
        "torch/lib/libtorch_cuda.so": library,
    }


def ptxas(release):
    text = f"Cuda compilation tools, release {release}, V{release}.93".encode()
    return Executable(f.elf([(".rodata", text)], type=2))
