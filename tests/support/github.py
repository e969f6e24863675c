"""Reads what a step leaves as GitHub does: the summary with its parser, and workflow commands."""

import re
from urllib.parse import unquote
from xml.etree import ElementTree

import cmarkgfm
from cmarkgfm.cmark import Options


def actions_variables(workspace, summary):
    return {
        "GITHUB_ACTIONS": "true",
        "GITHUB_WORKSPACE": str(workspace),
        "GITHUB_STEP_SUMMARY": str(summary),
    }


def annotations(log):
    found = []
    for kind, properties, text in re.findall(r"(?m)^\s*::(\w+) (.*?)::(.*)$", log):
        pairs = (each.split("=", 1) for each in properties.split(","))
        found.append({"kind": kind, "text": unquote(text)} | {k: unquote(v) for k, v in pairs})
    return found


class Summary:
    def __init__(self, path):
        html = cmarkgfm.github_flavored_markdown_to_html(path.read_text(), Options.CMARK_OPT_UNSAFE)
        self.root = ElementTree.fromstring(f"<body>{html}</body>")
        self.text = "".join(self.root.itertext())

    @property
    def tables(self):
        """Their rows, without the verdicts' icons."""

        def words(cell):
            return "".join(cell.itertext()).removeprefix(re.match(r"(:\w+: )?", cell.text or "")[0])

        return [
            [[words(cell) for cell in row] for row in table.iter("tr")]
            for table in self.root.iter("table")
        ]
