"""The objects of willrun's JSON, as dicts whose fields are also typed attributes.

They are no dataclasses, as importing those would take longer than discovery does.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar

    _Dict = dict[str, Any]
else:
    _Dict = dict


class Record(_Dict):
    _parts: ClassVar[dict[str, type[Record]]] = {}

    def __init__(self, fields: dict[str, Any]) -> None:
        super().__init__(fields)
        for name, value in fields.items():
            kind = self._parts.get(name, Record)
            if type(value) is list:
                self[name] = [kind(item) if type(item) is dict else item for item in value]
            elif type(value) is dict:
                self[name] = kind(value)

    if not TYPE_CHECKING:  # so that a misspelt field is still a type error

        def __getattr__(self, name: str) -> object:
            try:
                return self[name]
            except KeyError:
                raise AttributeError(f"{type(self).__name__} has no field {name!r}") from None


class Edit(Record):
    """A change to the file that a lock is made from: "pyproject" or "requirements"."""

    file: str
    lines: list[str]
    remove: list[str]


class Fix(Record):
    text: str
    commands: list[str]
    edit: Edit | None
    _parts: ClassVar = {"edit": Edit}


class Origin(Record):
    """Where a lock file or a requirements file brings a package in."""

    file: str | None
    line: int | None
    chain: list[str]


class Layer(Record):
    """Of a container image. The lowest has the number 1."""

    number: int
    digest: str | None
    step: str | None


class Finding(Record):
    code: str
    severity: str
    file: str | None
    package: str | None
    message: str
    fixes: list[Fix]
    subject: str | None
    device_id: str | None
    effect: str
    layer: Layer | None
    origin: Origin | None
    _parts: ClassVar = {"fixes": Fix, "layer": Layer, "origin": Origin}


class Memory(Record):
    """In bytes."""

    dedicated: int | None
    shared: int | None
    free: int | None
    free_reliable: bool | None
    free_caveat: str | None


class Driver(Record):
    version: str | None
    level: str | None
    module: str | None


class Features(Record):
    bf16: bool | None
    tf32: bool | None
    int8_mma: bool | None
    fp8: bool | None
    fp8_encoding: str | None
    fp4: bool | None
    fp64: bool | None
    flash_attention: bool | None
    triton: bool | None


class Visibility(Record):
    state: str
    index: int | None
    arch: str | None
    hidden_by: str | None
    cause: str | None


class Partition(Record):
    name: str | None
    uuid: str | None
    compute_units: int | None
    memory: Memory
    visibility: Visibility
    _parts: ClassVar = {"memory": Memory, "visibility": Visibility}


class Device(Record):
    id: str
    vendor: str
    name: str | None
    arch: str | None
    target: str | None
    generation: str | None
    pci: str | None
    uuid: str | None
    integrated: bool | None
    warp_size: int | None
    compute_units: int | None
    memory: Memory
    driver: Driver
    features: Features
    visibility: Visibility
    partitions: list[Partition]
    _parts: ClassVar = {
        "memory": Memory,
        "driver": Driver,
        "features": Features,
        "visibility": Visibility,
        "partitions": Partition,
    }


class Host(Record):
    os: str | None
    os_name: str | None
    kernel: str | None
    cpu: str | None
    cpu_name: str | None
    cpu_threads: int | None
    vector_level: str | None
    memory: int | None
    memory_available: int | None
    container: bool | None
    wsl: bool | None
    cpu_lacks: list[str]
    libc: str | None
    glibcxx: str | None
    python: str | None
    assumed: list[str]


class Unreadable(Record):
    path: str
    message: str


class Report(Record):
    """As a string, it is what the command prints."""

    text: str
    errors: list[Unreadable]

    def __str__(self) -> str:
        return self.text


class Machine(Report):
    host: Host
    devices: list[Device]
    findings: list[Finding]
    _parts: ClassVar = {"host": Host, "devices": Device, "findings": Finding, "errors": Unreadable}


class Package(Record):
    name: str
    version: str | None
    verdict: str


class Result(Record):
    path: str
    machine: str
    device: Device | None
    verdict: str
    least_driver: str | None
    packages: list[Package]
    findings: list[Finding]
    _parts: ClassVar = {"device": Device, "packages": Package, "findings": Finding}


class Group(Record):
    members: list[str]


class ContainerImage(Record):
    path: str
    digest: str | None
    cpu: str | None
    os_name: str | None
    layers: int
    judged: list[str]


class LockedPackage(Record):
    name: str
    version: str | None
    wheel: str | None
    line: int | None


class Lock(Record):
    path: str
    machines: list[str]
    os: str
    cpu: str
    python: str | None
    packages: list[LockedPackage]
    unread_wheels: int
    download_size: int
    _parts: ClassVar = {"packages": LockedPackage}


class CheckReport(Report):
    """Like any dict with fields it is true, whatever its verdict. `ok` says whether it passed."""

    verdict: str
    ok: bool
    survey: bool
    results: list[Result]
    findings: list[Finding]
    groups: list[Group]
    images: list[ContainerImage]
    locks: list[Lock]
    host: Host
    devices: list[Device]
    _parts: ClassVar = {
        "results": Result,
        "findings": Finding,
        "groups": Group,
        "images": ContainerImage,
        "locks": Lock,
        "host": Host,
        "devices": Device,
        "errors": Unreadable,
    }

    def __bool__(self) -> bool:
        if self.get("ok") is False:
            from willrun._truth import warn_of_truth

            warn_of_truth(
                "this report of willrun.check() is true, as every report is, but it did not pass; "
                "test its .ok, or compare it with None"
            )
        return len(self) > 0


class Image(Record):
    section: str | None
    kind: str
    target: str | None
    count: int


class MetalLibrary(Record):
    section: str | None
    stamp: str
    functions: int


class File(Record):
    path: str
    source: str
    os: str | None
    cpu: str | None
    cuda_toolkit: str | None
    minimum_macos: str | None
    metal_libraries: list[MetalLibrary]
    needed: list[str]
    unjudged: list[str]
    images: list[Image]
    _parts: ClassVar = {"metal_libraries": MetalLibrary, "images": Image}


class InspectReport(Report):
    files: list[File]
    findings: list[Finding]
    _parts: ClassVar = {"files": File, "findings": Finding}


class Candidate(Record):
    path: str
    verdict: str
    reason: str
    results: list[Result]
    _parts: ClassVar = {"results": Result}


class PickReport(Report):
    choice: str | None
    candidates: list[Candidate]
    _parts: ClassVar = {"candidates": Candidate}


class TorchBuild(Record):
    version: str
    vendor: str | None
    toolkit: tuple[int, int] | None
    suffix: str | None


class LeftOut(Record):
    device: Device
    reason: str


class Rocm(Record):
    folder: str
    version: str | None
    targets: list[str]
    devices: list[Device]
    left_out: list[LeftOut]
