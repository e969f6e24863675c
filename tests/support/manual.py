"""The pages that users read, and the commands that they show with their output."""

import re
from typing import NamedTuple

from support.program import ROOT

README = ROOT / "README.md"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


class Example(NamedTuple):
    command: str
    shown: str

    def shows(self, printed):
        """A line of three dots stands for any lines. The rest must be as it was printed."""
        pattern = "".join(
            r"(?:.*\n)*" if line.strip() == "..." else re.escape(line) + "\n"
            for line in self.shown.splitlines()
        )
        return re.fullmatch(pattern, printed) is not None


def examples_in(page):
    found = re.findall(r"^\$ (.*)\n((?:(?!```|\$ ).*\n)*)", page.read_text(), re.MULTILINE)
    return [Example(command, shown.rstrip()) for command, shown in found]
