"""What became of each graph."""

from __future__ import annotations

import atexit
import json
import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path


class RuleWarning(UserWarning):
    """A part of the rules is skipped, or may not do what was meant."""


class GradientWarning(UserWarning):
    """A model seems to be in training, but the static runtime gives it no gradients."""


class FallbackWarning(UserWarning):
    """A graph went to a later backend than the first choice, or a model runs without a plan."""


@dataclass(frozen=True)
class Declined:
    backend: str
    reason: str


@dataclass(frozen=True)
class UnmatchedRule:
    source: str  # the option or variable
    rule: str

    def __str__(self) -> str:
        return _printable(f'The rule "{self.rule}" of {self.source} matched no graph.')


@dataclass(frozen=True)
class GraphRecord:
    id: int | None
    recompile: int | None  # 0 for a frame's first graph
    function: str | None
    file: str | None
    line: int | None
    backend: str | None  # None where every backend failed
    rule: str | None
    reason: str
    declined: tuple[Declined, ...]
    inductor: dict[str, object]
    dynamo: dict[str, object]
    compile_seconds: float  # of the backends tried; a backward graph is compiled later
    # The static runtime fills these when it plans, which is in the graph's first call.
    operators: dict[str, dict[str, int]] = field(default_factory=dict)
    eager_reasons: list[str] = field(default_factory=list)
    name: str | None = None  # the function with its class: "Block.forward"


@dataclass(frozen=True)
class Report:
    _graphs: tuple[GraphRecord, ...]
    unmatched_rules: tuple[UnmatchedRule, ...] = ()

    def __iter__(self) -> Iterator[GraphRecord]:
        return iter(self._graphs)

    def __len__(self) -> int:
        return len(self._graphs)

    def __getitem__(self, index: int) -> GraphRecord:
        return self._graphs[index]

    def to_json(self) -> str:
        document = {
            "format": 1,
            "graphs": [asdict(each) for each in self],
            "unmatched_rules": [asdict(each) for each in self.unmatched_rules],
        }
        return json.dumps(document, indent=2)

    def __str__(self) -> str:
        rows = [("graph", "function", "backend", "seconds", "why")]
        rows += [
            (
                "-" if each.id is None else f"{each.id}/{each.recompile}",
                f"{each.name} ({each.file}:{each.line})" if each.name else "-",
                each.backend or "none",
                f"{each.compile_seconds:.2f}",
                " ".join([each.reason, *_how_it_runs(each)]),
            )
            for each in self
        ]
        cells = [[_printable(cell) for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
        return "\n".join([*lines, *map(str, self.unmatched_rules)])


def _how_it_runs(record: GraphRecord) -> Iterator[str]:
    totals = sum(map(Counter, record.operators.values()), Counter[str]())
    if totals:
        yield f"Operators: {', '.join(f'{count} {way}' for way, count in totals.most_common())}."
    yield from (f"It has run eagerly, as {reason}." for reason in record.eager_reasons)


_records: list[GraphRecord] = []
_has_matched: dict[tuple[str, str], bool] = {}  # by a rule's source and text


def report() -> Report:
    """Every graph that the willrun backend has been given, in order."""
    unmatched = [UnmatchedRule(*rule) for rule, has in _has_matched.copy().items() if not has]
    return Report(tuple(_records), tuple(unmatched))


def clear_report() -> None:
    _records.clear()
    _has_matched.clear()


def note_rules(tried: Iterable[tuple[str, str, bool]]) -> None:
    for source, text, matches in tried:
        _has_matched[source, text] = matches or _has_matched.get((source, text), False)


@atexit.register
def _warn_of_unmatched_rules() -> None:
    """Until the program ends, a graph for the rule may still come."""
    if _has_matched:
        _publish()  # a frame without a graph may have been the last
    for each in report().unmatched_rules:
        warnings.warn_explicit(f"willrun: {each}", RuleWarning, "at exit", 0, module=__name__)


def add_to_report(record: GraphRecord) -> None:
    _records.append(record)
    _publish()


def note_plan(
    record: GraphRecord, operators: dict[str, dict[str, int]], eager_reasons: list[str]
) -> None:
    record.operators.clear()
    record.operators.update(operators)
    record.eager_reasons[:] = eager_reasons
    _publish()


def _publish() -> None:
    """After each change, since the program may be about to crash."""
    if destination := os.environ.get("WILLRUN_REPORT"):
        _save(Path(destination.replace("{pid}", str(os.getpid()))))


def _save(path: Path) -> None:
    try:
        if path.exists() and not path.is_file():
            path.write_text(report().to_json() + "\n")
            return
        path = path.resolve()
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            draft.write_text(report().to_json() + "\n")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        warnings.warn(
            f"willrun: cannot write WILLRUN_REPORT {path}: {error.strerror}", stacklevel=1
        )


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
