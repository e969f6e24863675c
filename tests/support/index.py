"""A package index on loopback, over folders of wheels, which misbehaves on request.

write_wheel(folder, "kernels", "1.0", files={"kernels/__init__.py": ""})
with Index(folder) as index:
    call("uv", "pip", "compile", "--default-index", index.simple, ...)
    index.ranges = "ignored"
"""

import base64
import csv
import hashlib
import html
import io
import json
import re
import threading
import zipfile
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from support.registry import Request, Server

JSON_API = "application/vnd.pypi.simple.v1+json"


def write_wheel(
    folder, name, version, tag="py3-none-any", *, requires=(), files=None, metadata="", stored=False
):
    """Returns its path. `files` maps names to text, bytes or a Path to copy. `metadata` is further
    lines of METADATA; the extras that `requires` mentions are declared."""
    stem = f"{re.sub(r'[-_.]+', '_', name).lower()}-{version}"
    info = f"{stem}.dist-info"
    extras = dict.fromkeys(re.findall(r"""extra *== *["']([^"']+)""", "\n".join(requires)))
    pythons, abis, platforms = (part.split(".") for part in tag.split("-"))
    members = {
        **(files or {}),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Provides-Extra: {extra}\n" for extra in extras)
        + "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
        + metadata,
        f"{info}/WHEEL": "Wheel-Version: 1.0\nGenerator: tests\n"
        + f"Root-Is-Purelib: {str(platforms == ['any']).lower()}\n"
        + "".join(f"Tag: {p}-{a}-{s}\n" for p in pythons for a in abis for s in platforms),
    }
    path = Path(folder) / f"{stem}-{tag}.whl"
    path.parent.mkdir(parents=True, exist_ok=True)
    method = zipfile.ZIP_STORED if stored else zipfile.ZIP_DEFLATED
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    with zipfile.ZipFile(path, "w") as wheel:

        def add(member, data, mode=0o100644):
            entry = zipfile.ZipInfo(member)  # with a fixed date, so that the hash is fixed too
            entry.external_attr = mode << 16
            wheel.writestr(entry, data, method, 1)

        for member, content in members.items():
            if isinstance(content, Path):
                add(member, data := content.read_bytes(), content.stat().st_mode)
            else:
                add(member, data := content.encode() if isinstance(content, str) else content)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
            rows.writerow([member, f"sha256={digest.decode()}", len(data)])
        rows.writerow([f"{info}/RECORD", "", ""])
        add(f"{info}/RECORD", record.getvalue())
    return path


def sha256_of(path):
    digest = hashlib.sha256()
    with Path(path).open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def project_of(file_name):
    name = file_name.split("-")[0] if file_name.endswith(".whl") else file_name.rpartition("-")[0]
    return re.sub(r"[-_.]+", "-", name).lower()


def metadata_of(path):
    with zipfile.ZipFile(path) as wheel:
        names = [n for n in wheel.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", n)]
        return wheel.read(names[0])


class IndexRequest(Request):
    sent = 0  # bytes of a file

    def do_HEAD(self):
        self.do_GET()


class Index(Server):
    """Serves the wheels and source archives that `folders` hold at the time of each request.

    The keywords are attributes, which a test may change at any time. For other faults it sets
    `answer` to a function of its own, which calls `serve` for the rest.

    hashes, sizes  whether the listings give them
    metadata       whether a wheel's METADATA is offered beside it
    ranges         "served", "ignored", or the status with which every range is refused
    suffix_ranges  the same, for "bytes=-N" alone
    head           whether HEAD is allowed
    lengths        whether a file comes with its Content-Length
    etags          whether it comes with an ETag
    login          the (user, password) that everything demands
    redirect       the URL of another Index, to which requests for files are sent on
    drop_after     no more than so many bytes of a file are sent in one response
    stall_after    the same, but the connection then stays open
    """

    request_queue_size = 256  # uv opens 50 connections at once

    def __init__(self, *folders, **settings):
        super().__init__(self.serve)
        self.RequestHandlerClass = IndexRequest
        self.folders = [Path(folder) for folder in folders]
        self.simple = f"{self.url}/simple"
        self.hashes = self.sizes = self.head = self.lengths = self.etags = True
        self.metadata = False
        self.ranges = self.suffix_ranges = "served"
        self.login = self.redirect = self.drop_after = self.stall_after = None
        for name, value in settings.items():
            assert hasattr(self, name), name
            setattr(self, name, value)
        self.known_hashes = {}
        self.hashing = threading.Lock()

    def url_of(self, wheel):
        return f"{self.url}/files/{quote(Path(wheel).name)}"

    def with_login(self, url):
        user, password = (quote(part, safe="") for part in self.login)
        return url.replace("://", f"://{user}:{password}@" if password else f"://{user}@", 1)

    def downloads(self, part=""):
        """The requests for files with `part` in their names. `requests.clear()` starts anew."""
        return [request for request in self.asked("/files/") if part in unquote(request.path)]

    def bytes_sent(self, part=""):
        return sum(request.sent for request in self.downloads(part))

    def files(self):
        paths = (path for folder in self.folders for path in sorted(folder.iterdir()))
        return {path.name: path for path in paths if path.name.endswith((".whl", ".tar.gz"))}

    def hash_of(self, path):
        status = path.stat()
        key = (path, status.st_size, status.st_mtime_ns)
        with self.hashing:
            if key not in self.known_hashes:
                self.known_hashes[key] = sha256_of(path)
            return self.known_hashes[key]

    def serve(self, request):
        if self.login:
            wanted = base64.b64encode(":".join(self.login).encode()).decode()
            if request.authorization != f"Basic {wanted}":
                return request.reply(401, headers={"WWW-Authenticate": 'Basic realm="index"'})
        if request.command == "HEAD" and not self.head:
            return request.reply(405)
        kind, _, name = unquote(urlsplit(request.path).path).strip("/").partition("/")
        if kind == "simple":
            return self.send_listing(request, name)
        if kind != "files" or not (path := self.files().get(name.removesuffix(".metadata"))):
            return request.reply(404)
        if self.redirect:
            return request.reply(302, headers={"Location": self.redirect + request.path})
        if name.endswith(".metadata"):
            return request.reply(200, metadata_of(path)) if self.metadata else request.reply(404)
        return self.send_file(request, path)

    def send_listing(self, request, project):
        rows = [
            {
                "filename": name,
                "url": f"../../files/{quote(name)}",
                "hashes": {"sha256": self.hash_of(path)} if self.hashes else {},
                "core-metadata": self.metadata and name.endswith(".whl"),
                **({"size": path.stat().st_size} if self.sizes else {}),
            }
            for name, path in self.files().items()
            if project_of(name) == project
        ]
        if not rows:
            return request.reply(404)
        if JSON_API in request.headers.get("Accept", ""):
            page = {"meta": {"api-version": "1.0"}, "name": project, "files": rows}
            return request.reply(200, json.dumps(page).encode(), {"Content-Type": JSON_API})
        links = "".join(
            '<a href="{}{}"{}>{}</a>\n'.format(
                row["url"],
                "".join(f"#{kind}={digest}" for kind, digest in row["hashes"].items()),
                ' data-core-metadata="true"' if row["core-metadata"] else "",
                html.escape(row["filename"]),
            )
            for row in rows
        )
        page = f"<!DOCTYPE html>\n<html><body>\n{links}</body></html>\n"
        return request.reply(200, page.encode(), {"Content-Type": "text/html"})

    def send_file(self, request, path):
        status = path.stat()
        start, end = 0, status.st_size
        headers = {"Content-Type": "application/octet-stream"}
        if self.etags:
            headers["ETag"] = f'"{status.st_mtime_ns:x}-{status.st_size:x}"'
        if self.ranges == "served":
            headers["Accept-Ranges"] = "bytes"
        if asked := re.fullmatch(r"bytes=(\d*)-(\d*)", request.headers.get("Range", "")):
            first, last = asked.groups()
            policy = self.ranges if first or self.ranges != "served" else self.suffix_ranges
            if isinstance(policy, int):
                return request.reply(policy)
            if policy == "served":
                start = int(first) if first else max(0, end - int(last))
                end = min(end, int(last) + 1) if first and last else end
                if start >= end:
                    return request.reply(416, headers={"Content-Range": f"bytes */{end}"})
                headers["Content-Range"] = f"bytes {start}-{end - 1}/{status.st_size}"
        headers["Content-Length"] = end - start if self.lengths else None
        request.reply(206 if "Content-Range" in headers else 200, headers=headers)
        if request.command == "HEAD":
            return None

        stall_after = self.stall_after
        limits = [limit for limit in (self.drop_after, stall_after) if limit is not None]
        count = min([end - start, *limits])
        with path.open("rb") as file:
            while request.sent < count:
                # Counted first, so that the figure is whole by the time the client has its bytes.
                offset, step = start + request.sent, min(count - request.sent, 1 << 20)
                request.sent += step
                request.connection.sendfile(file, offset, step)
        return request.stall() if stall_after == count < end - start else None
