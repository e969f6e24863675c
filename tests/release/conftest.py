import pytest

from support.released import DIST
from support.wine import started


def pytest_runtest_setup():
    if not (DIST / "SHA256SUMS").exists():
        pytest.fail("dist/ is missing or unfinished; scripts/release builds it", pytrace=False)


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    with started(tmp_path_factory.mktemp("wine")) as start:
        yield start
