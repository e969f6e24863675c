"""Installs real packages, asks the oracle, judges them with $WILLRUN, and prints the score."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from corpus import cases, fixes
from corpus.cases import Case, Install, Twin, UnconfirmedError
from corpus.expectations import Question, questions_for
from corpus.grading import grade
from corpus.installer import InstallError
from corpus.lock_files import LockTrial, format_for
from corpus.oracle import Oracle
from corpus.score import Outcome, Score
from corpus.session import open_oracle
from corpus.store import Store
from specimens import UnavailableError

# The largest install must still fit.
LEAST_FREE_BYTES = 12 * 2**30


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="corpus/run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these installs and twins")
    parser.add_argument("--batch", metavar="B", help="only the installs of this batch")
    parser.add_argument("--twins", action="store_true", help="only the broken twins")
    parser.add_argument("--sample", action="store_true", help="only what the test suite runs")
    parser.add_argument("--newest", action="store_true", help="drop the pins")
    parser.add_argument("--keep", action="store_true", help="keep and reuse installs and records")
    parser.add_argument("--oracle", action="store_true", help="only print the expected answers")
    parser.add_argument("--fixes", action="store_true", help="apply the printed fixes to the twins")
    parser.add_argument("--locks", action="store_true", help="compare locks with their installs")
    parser.add_argument(
        "--index",
        action="append",
        default=[],
        metavar="URL",
        help="let the fixes use the indexes under this address",
    )
    return parser


def _is_chosen(case: Case, options: argparse.Namespace) -> bool:
    # A twin's change is made for the pinned releases, and may not break the newest.
    only_installs = options.batch or (options.newest and not options.names)
    kind = Twin if options.twins or options.fixes else Install if only_installs else object
    return (
        isinstance(case, kind)
        and options.batch in (None, cases.install_of(case).batch)
        and (case.sample or not options.sample)
        and (case.name in options.names or not options.names)
        and (not options.locks or (isinstance(case, Install) and not (case.conda or case.source)))
    )


def _say(word: str, case: Case, text: str) -> None:
    print(f"{word:<9}{case.name:<34} {' '.join(text.split())}", flush=True)


def _describe(question: Question) -> str:
    return f"{question.machine}, CUDA {question.view}"


def _expected(questions: Sequence[Question]) -> str:
    return "; ".join(
        f"{_describe(each)}: {'/'.join(each.expected.verdicts)} ({each.expected.reason[:200]})"
        for each in questions
    )


def _report(outcome: Outcome) -> None:
    wrong = [each for each in outcome.answers if each.mistake]
    if not wrong:
        _say("right", outcome.case, ", ".join(dict.fromkeys(a.verdict for a in outcome.answers)))
        return
    first = wrong[0]
    where = f"{len(wrong)} of {len(outcome.answers)}; {_describe(first.question)}"
    reason = first.question.expected.reason[:200]
    _say("WRONG", outcome.case, f"({where}) {first.mistake}. Oracle: {reason}")


def _score(case: Case, oracle: Oracle, program: Path | None, score: Score) -> None:
    try:
        questions = questions_for(case, oracle)
        if program is None:
            _say("expect", case, _expected(questions))
            return
        outcome = Outcome(case, grade(program, oracle.host, oracle.store.path(case), questions))
    except (InstallError, UnconfirmedError, subprocess.TimeoutExpired) as error:
        _say("UNSCORED", case, str(error)[-400:])
        score.unscored.append(case.name)
        return
    _report(outcome)
    score.outcomes.append(outcome)


def _clean_up(done: Sequence[Case], rest: Sequence[Case], store: Store, keep: bool) -> None:
    """When the disk runs short, even a run that keeps its environments gives up those in `done`."""
    short = shutil.disk_usage(store.installer.folder).free < LEAST_FREE_BYTES
    if short or not keep:
        still_needed = [cases.install_of(each) for each in rest]
        for case in done:
            if case not in still_needed:
                store.remove_environment(case)
    if short:
        store.installer.prune_caches()


def _in_turn(
    chosen: Sequence[Case], corpus: cases.Corpus, store: Store, keep: bool
) -> Iterator[Case]:
    """Cleans up after each."""
    absent = [case for case in corpus.cases if not store.path(case).exists()]
    for index, case in enumerate(chosen):
        yield case
        made = [each for each in (case, cases.install_of(case)) if each in absent]
        _clean_up(made, chosen[index + 1 :], store, keep)


def _score_verdicts(
    chosen: Iterator[Case], oracle: Oracle, program: Path | None, as_batch: bool
) -> list[str]:
    if not oracle.host.toolkits:
        print("This machine has no CUDA toolkit, so nothing is tried with one visible.")
    score = Score()
    for case in chosen:
        _score(case, oracle, program, score)
    print(f"\n{score.summary()}", end="")
    return score.missed_targets(as_batch)


def _score_fixes(chosen: Iterator[Case], fixer: fixes.Fixer) -> list[str]:
    attempts = []
    for twin in (case for case in chosen if isinstance(case, Twin)):
        attempt = fixer.attempt(twin)
        commands = re.sub(r" --python \S+", "", "; ".join(attempt.commands))
        text = " | ".join(filter(None, [commands, attempt.detail[:400]]))
        _say(f"{attempt.word:<15}", twin, text)
        attempts.append(attempt)
    print(f"\n{fixes.summary(attempts)}")
    return fixes.missed_targets(attempts)


def _score_locks(chosen: Sequence[Case], oracle: Oracle, program: Path, keep: bool) -> list[str]:
    equal = 0
    for install in map(cases.install_of, chosen):
        trial = LockTrial(install, format_for(install), oracle.store.installer, oracle.host)
        try:
            found = trial.run(program)
            word = "DIFFERS" if found.differences else "equal"
            text = "; ".join(found.differences) or ", ".join(found.verdicts)
        except (InstallError, subprocess.TimeoutExpired) as error:
            word, text = "UNSCORED", str(error)[-400:]
        _say(word, install, f"{trial.format}: {text}")
        equal += word == "equal"
        if not keep or shutil.disk_usage(trial.installer.folder).free < LEAST_FREE_BYTES:
            trial.remove()
    print(f"\n{equal} of {len(chosen)} locks get the answers of their installs.")
    return [] if equal == len(chosen) else ["every lock gets the answers of its install"]


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    if options.fixes and options.oracle:
        parser.error("--fixes runs willrun, and --oracle does not")
    if options.locks and (options.fixes or options.oracle):
        parser.error("--locks goes with neither --fixes nor --oracle")
    if options.index and not options.fixes:
        parser.error("--index is for --fixes")
    corpus = cases.read()
    if unknown := set(options.names) - {case.name for case in corpus.cases}:
        parser.error(f"the corpus has no {', '.join(sorted(unknown))}")
    chosen = [case for case in corpus.cases if _is_chosen(case, options)]
    if not chosen:
        parser.error("no case fits")
    program = None
    if not options.oracle:
        found = shutil.which(os.environ.get("WILLRUN", ""))
        program = Path(found or parser.error("WILLRUN must name the program")).resolve()

    with open_oracle(corpus, options.keep, options.newest) as oracle:
        in_turn = _in_turn(chosen, corpus, oracle.store, options.keep)
        if options.locks and program:
            missed = _score_locks(chosen, oracle, program, options.keep)
        elif options.fixes and program:
            missed = _score_fixes(in_turn, fixes.Fixer(program, oracle, options.index))
        else:
            missed = _score_verdicts(in_turn, oracle, program, options.batch is not None)
    for target in missed:
        print(f"target missed: {target}")
    return 1 if missed else 0


try:
    sys.exit(main())
except UnavailableError as reason:
    print(f"The corpus cannot run here: {reason}", file=sys.stderr)
    sys.exit(2)
