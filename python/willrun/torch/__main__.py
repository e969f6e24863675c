"""`python -m willrun.torch build-wrappers`"""

import argparse
import sys

from willrun import Error
from willrun.torch import build_wrappers

parser = argparse.ArgumentParser(prog="python -m willrun.torch")
parser.add_argument(
    "command",
    choices=["build-wrappers"],
    help="compile the static runtime's wrappers for this PyTorch, and print where they are kept",
)
parser.parse_args()
try:
    print(build_wrappers())
except Error as error:
    print(f"willrun: {error}", file=sys.stderr)
    sys.exit(2)
