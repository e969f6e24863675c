"""Run by a Windows Python under Wine, whose stand-in drivers give it an RTX 4090."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import willrun

folder = Path(sys.prefix)

# Only the probe, which loads the driver in a child, can know these.
first = willrun.devices()[0]
assert (first.arch, first.compute_units, first.memory.free) == ("sm_89", 128, 23 << 30), first
assert willrun.compute_capabilities() == [(8, 9)]

builds = [folder / "sm_75.dll", folder / "sm_89.dll"]
assert willrun.pick(builds, on="RTX 4090") == str(builds[1]), willrun.rank(builds, on="RTX 4090")
assert willrun.pick(builds, on="T4") == str(builds[0])
with ThreadPoolExecutor(4) as pool:
    verdicts = list(pool.map(lambda path: willrun.check(path, "RTX 4090").verdict, builds * 4))
assert verdicts == ["fails", "runs"] * 4

os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
willrun.refresh()
assert willrun.compute_capabilities() == []

package = folder / "Lib/site-packages/torch"
package.mkdir()
(package / "__init__.py").touch()
(package / "version.py").write_text("__version__ = '2.9.0+cu128'\ncuda = '12.8'\nhip = None\n")
assert willrun.torch_toolkit() == (12, 8)

for error, wanted, call in [
    (willrun.Error, "missing", lambda: willrun.check(folder / "missing.whl")),
    (ImportError, "only on Linux", lambda: __import__("willrun.torch")),
]:
    try:
        call()
    except error as caught:
        assert wanted in str(caught), caught
    else:
        sys.exit(f"{error} was not raised")
print("all is well")
