"""Container images, in each of the forms that tools save them in.

image = Image({"app/libk.so": f.cuda_library("sm_90")}, env={"A": "b"}, command=["/app/x"])
check(image.layout(tmp_path / "layout"), "h100")
"""

import gzip
import hashlib
import io
import json
import tarfile
from dataclasses import dataclass
from pathlib import Path

from support import formats as f

OCI = "application/vnd.oci.image"
FOLDER = object()


@dataclass
class HardLink:
    target: str


class Program(bytes):
    """A file that may be executed. An ELF file always may."""


def layer_tar(entries):
    """`entries` are a folder on disk, a whole tar, or names and what they are, in order: bytes, a
    link's target as text, a HardLink or FOLDER."""
    if isinstance(entries, bytes):
        return entries
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        if isinstance(entries, Path):
            archive.add(entries, ".")
            entries = {}
        for name, what in entries.items() if isinstance(entries, dict) else entries:
            entry, data = tarfile.TarInfo(name), b""
            if what is FOLDER:
                entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            elif isinstance(what, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, what
            elif isinstance(what, HardLink):
                entry.type, entry.linkname = tarfile.LNKTYPE, what.target
            else:
                data = what
                is_program = isinstance(what, Program) or what.startswith(b"\x7fELF")
                entry.mode = 0o755 if is_program else 0o644
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return out.getvalue()


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def blob_path(data):
    return "blobs/" + digest_of(data).replace(":", "/")


def add_blob(files, kind, content, **more):
    """Adds it to a layout's files, and returns its descriptor."""
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    files[blob_path(data)] = data
    return {"mediaType": f"{OCI}.{kind}", "digest": digest_of(data), "size": len(data), **more}


def index_of(manifests):
    return {"schemaVersion": 2, "mediaType": f"{OCI}.index.v1+json", "manifests": manifests}


def layout_files(**images):
    """Each is an Image, or a list of them for several platforms, under its tag."""
    files, listed = {}, []
    for tag, each in images.items():
        if isinstance(each, Image):
            top = each.add_to(files)
        else:
            platforms = [one.add_to(files) | {"platform": one.platform} for one in each]
            top = add_blob(files, "index.v1+json", index_of(platforms))
        listed.append(top | {"annotations": {"org.opencontainers.image.ref.name": tag}})
    files["index.json"] = json.dumps(index_of(listed)).encode()
    return files | {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}


def write_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


class Image:
    PACKERS = {  # noqa: RUF012
        "+gzip": lambda data: gzip.compress(data, 1, mtime=0),
        "+zstd": f.zstd,
        "": bytes,
    }

    def __init__(self, *layers, env=None, command=(), cpu="amd64", packing="+gzip", **settings):
        """The step that made layer 1 is "RUN step 1", and so on."""
        self.tars = [layer_tar(each) for each in layers]
        self.packing = packing
        self.blobs = [self.PACKERS[packing](each) for each in self.tars]
        self.platform = {"os": settings.pop("os", "linux"), "architecture": cpu}
        history = []
        for number in range(1, len(layers) + 1):
            history += [{"created_by": "ENV A=b", "empty_layer": True}]
            history += [{"created_by": f"RUN /bin/sh -c step {number} # buildkit"}]
        variables = [f"{name}={value}" for name, value in (env or {}).items()]
        self.config = self.platform | {
            "config": {"Env": variables, "Entrypoint": list(command) or None, **settings},
            "rootfs": {"type": "layers", "diff_ids": [digest_of(each) for each in self.tars]},
            "history": history,
        }

    def add_to(self, files):
        manifest = {
            "schemaVersion": 2,
            "mediaType": f"{OCI}.manifest.v1+json",
            "config": add_blob(files, "config.v1+json", self.config),
            "layers": [add_blob(files, f"layer.v1.tar{self.packing}", one) for one in self.blobs],
        }
        return add_blob(files, "manifest.v1+json", manifest)

    def layout(self, folder):
        """An OCI layout, in which its tag is "latest"."""
        return write_files(folder, layout_files(latest=self))

    def saved(self, **replaced):
        """As Docker saves it since release 25: a layout's tar, which has a manifest.json too."""
        files = layout_files(latest=self)
        entry = {
            "Config": blob_path(json.dumps(self.config).encode()),
            "RepoTags": ["app:latest"],
            "Layers": [blob_path(each) for each in self.blobs],
        }
        files["manifest.json"] = json.dumps([entry]).encode()
        return f.tar_of(dict(sorted((files | replaced).items())))

    def saved_by_old_docker(self):
        """Its layers are in folders whose names are no digests of theirs, in any order."""
        config = json.dumps(self.config).encode()
        files = {f"{digest_of(config)[7:]}.json": config}
        layers = []
        for number, tar in enumerate(self.tars):
            folder = digest_of(b"%d" % number)[7:]
            layers.append(f"{folder}/layer.tar")
            files |= {f"{folder}/VERSION": b"1.0", f"{folder}/json": b"{}", layers[-1]: tar}
        entry = {"Config": next(iter(files)), "RepoTags": ["app:latest"], "Layers": layers}
        files["manifest.json"] = json.dumps([entry]).encode()
        return f.tar_of(dict(sorted(files.items())))
