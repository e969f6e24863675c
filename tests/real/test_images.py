"""Corpus environments in images on a real Debian get the oracle's verdicts, from every source.

vLLM's image has 9 GB and takes a quarter of an hour, so it waits for WILLRUN_TEST_LARGE_IMAGE.
"""

import os
import shutil
import subprocess

import pytest

from corpus import cases
from corpus.expectations import questions_for
from corpus.grading import mistake_in
from corpus.session import open_oracle
from support.program import check, run_json
from support.real_images import TOOLKIT, Built
from support.registry import served

CORPUS = cases.read()
SOURCES = ["layout", "oci-archive", "docker-archive", "pipe", "root", "root-tar", "sif", "registry"]


@pytest.fixture(scope="module")
def oracle():
    with open_oracle(CORPUS, keep=True) as opened:
        yield opened


@pytest.fixture(scope="module", params=["conda-llama-cpp", "conda-xgboost", "vllm"])
def image(request, oracle, tmp_path_factory):
    if request.param == "vllm" and "WILLRUN_TEST_LARGE_IMAGE" not in os.environ:
        pytest.skip("WILLRUN_TEST_LARGE_IMAGE=1 checks vLLM's image too")
    case = next(each for each in CORPUS.cases if each.name == request.param)
    built = Built(tmp_path_factory.mktemp("image"))
    built.prefix = oracle.store.provide(case)
    built.questions = [each for each in questions_for(case, oracle) if each.view == "hidden"]
    built.is_server = case.name == "conda-llama-cpp"
    (built.add_server if built.is_server else built.add_environment)(built.prefix)
    yield built
    shutil.rmtree(built.folder)


def checked(image, source, *flags):
    def ask(path, **options):
        return run_json("check", path, *flags, **options)

    if source == "registry":
        with served(image.name, image.folder) as (name, env):
            return ask(name, env=env)
    if source in ("pipe", "root-tar"):
        saved = image.layout if source == "pipe" else image.root()
        with subprocess.Popen(["tar", "-cC", saved, "."], stdout=subprocess.PIPE) as writer:
            return ask("-", stdin=writer.stdout)
    if source in ("layout", "root"):
        return ask(image.layout if source == "layout" else image.root())
    path = image.sif() if source == "sif" else image.saved(source)
    try:
        return ask(path)
    finally:
        path.unlink()


@pytest.mark.parametrize("source", SOURCES)
def test_an_image_gets_its_environments_verdicts(image, source):
    if image.is_server and source.startswith("root"):
        # A bare root has no variables, so its own configuration must lead to the libraries.
        (image.root() / "etc/ld.so.conf.d/app.conf").write_text(f"/app\n/{TOOLKIT}\n")
        subprocess.run(["chroot", image.root(), "/sbin/ldconfig"], check=True)
    others = ["sm_50", "t4", "b200", "h100@470.256.02", "mi300x"]
    machines = ",".join([*(each.machine for each in image.questions), *others])
    results = checked(image, source, "--on", machines)["results"]

    for question, result in zip(image.questions, results, strict=False):
        assert result["verdict"] in question.expected.verdicts
        assert image.is_server or mistake_in(result, question.expected) is None
    on_disk = run_json("check", image.prefix, "--on", machines)["results"]
    assert [each["verdict"] for each in results] == [each["verdict"] for each in on_disk]
    if not image.is_server:
        assert [each["packages"] for each in results] == [each["packages"] for each in on_disk]


def test_a_library_that_a_later_layer_deletes_is_missed_as_by_the_loader(oracle, tmp_path):
    case = next(each for each in CORPUS.cases if each.name == "conda-llama-cpp")
    image = Built(tmp_path)
    image.add_server(oracle.store.provide(case))
    image.delete(f"/{TOOLKIT}/libcublasLt.so.12")
    command = ["chroot", image.root(), "env", f"LD_LIBRARY_PATH=/app:/{TOOLKIT}"]
    listing = subprocess.check_output([*command, "ldd", "/app/llama-server"], text=True)
    lacking = {line.split()[0] for line in listing.splitlines() if "not found" in line}

    answer = check(image.layout, "h100")
    shutil.rmtree(tmp_path)
    assert answer.verdict == "fails"
    assert {answer["missing-library"]["subject"]} == lacking - {"libcuda.so.1"}
