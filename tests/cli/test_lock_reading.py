"""The packages and wheels that willrun takes from a lock are those that uv and pip install."""

import json
import re
import shutil

import pytest

from support.index import Index
from support.installers import (
    LINUX,
    PLATFORMS,
    PYTHON,
    WINDOWS,
    Plan,
    error_of,
    pip,
    pip_synced,
    publish,
    synced,
    take_installed,
    uv,
)

SYSTEMS = """manylinux_2_17_x86_64 manylinux2014_x86_64 manylinux_2_28_x86_64 manylinux_2_39_x86_64
    manylinux1_x86_64 linux_x86_64 manylinux_2_28_aarch64 musllinux_1_1_x86_64 musllinux_1_2_x86_64
    win_amd64 win32 macosx_11_0_arm64 macosx_14_0_universal2 macosx_14_0_arm64 macosx_15_0_arm64"""
EVERYWHERE = (
    "manylinux2014_x86_64.manylinux2014_aarch64.musllinux_1_1_x86_64.win_amd64.macosx_11_0_arm64"
)
PYTHON_TAGS = f"""cp312-cp312-{EVERYWHERE} cp312-abi3-{EVERYWHERE} cp312-none-{EVERYWHERE}
    cp311-abi3-{EVERYWHERE} cp39-abi3-{EVERYWHERE} py312-none-{EVERYWHERE} py3-none-{EVERYWHERE}
    py310-none-{EVERYWHERE} cp312-none-any py312-none-any py2.py3-none-any py310-none-any""".split()
REQUIREMENTS = ["systems", "plain", "built", "epoch", "library[fast]", "forked"]
REQUIREMENTS += [f"rank{i}" for i in range(len(PYTHON_TAGS))]


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    publish(folder, "systems", tags=" ".join(f"py3-none-{each}" for each in SYSTEMS.split()))
    publish(
        folder, "plain", tags="py3-none-any py3-none-linux_x86_64 py3-none-manylinux_2_28_x86_64"
    )
    for i in range(len(PYTHON_TAGS)):  # each lacks one more of the best
        publish(folder, f"rank{i}", tags=" ".join(PYTHON_TAGS[i:]))
    for build in ("", "9", "10", "10b", "2z"):
        publish(folder, "built", build=build)
    publish(folder, "epoch", "1!2.0+cu128")
    needs = [
        "on-windows; sys_platform == 'win32'",
        "on-arm; platform_machine == 'aarch64' or platform_machine == 'arm64'",
        "on-old; python_version < '3.12'",
        "speed; extra == 'fast' and platform_system == 'Linux'",
        "docs; extra == 'docs'",
        "forked<2; sys_platform == 'darwin' or python_version >= '3.13'",
        "forked>=2; sys_platform != 'darwin' and python_version < '3.13'",
    ]
    publish(folder, "library", requires=needs)
    publish(folder, "forked", "1.0", requires=["docs"])
    publish(folder, "forked", "2.0")
    for name in (
        "on-windows",
        "on-arm",
        "on-old",
        "speed",
        "docs",
        "lint",
        "tester",
        "cuda",
        "own",
    ):
        publish(folder, name)
    publish(folder, "framework", "2.0", requires=["cuda; sys_platform == 'linux'"])
    publish(folder, "framework", "1.0")
    publish(folder, "addon", requires=["framework"])
    native = "cp312-cp312-win_amd64 cp312-cp312-manylinux_2_28_aarch64"
    publish(folder, "native", tags=f"{native} cp313-cp313-musllinux_1_2_x86_64")
    return folder


def write_project(folder, name, dependencies, more=""):
    folder.mkdir(exist_ok=True)
    (folder / "pyproject.toml").write_text(
        f'[project]\nname = "{name}"\nversion = "1"\nrequires-python = ">=3.10"\n'
        f"dependencies = {json.dumps(dependencies)}\n{more}"
    )


def lock_project(folder, wheels, *flags):
    uv("lock", "--no-index", "--find-links", wheels, *flags, cwd=folder)
    return folder / "uv.lock"


def compile_pylock(folder, wheels, requirements, *flags):
    (folder / "in.txt").write_text("\n".join(requirements))
    flags = ["--no-index", "--find-links", wheels, "-o", "pylock.toml", *flags]
    uv("pip", "compile", "in.txt", *flags, cwd=folder)
    return folder / "pylock.toml"


@pytest.fixture(scope="module")
def project(tmp_path_factory, wheels):
    folder = tmp_path_factory.mktemp("project")
    write_project(folder, "app", REQUIREMENTS)
    lock_project(folder, wheels)
    uv("export", "--frozen", "-o", "pylock.all.toml", cwd=folder)
    return folder


@pytest.mark.parametrize("platform", PLATFORMS)
def test_each_platform_gets_the_wheels_that_uv_installs(project, platform):
    installed = synced(project, platform)
    assert len(installed) > len(REQUIREMENTS)
    assert Plan(project / "uv.lock", platform, f"--python {PYTHON}").wheels == installed


@pytest.mark.parametrize(
    ("platform", "python"),
    [(LINUX, "3.10"), (LINUX, "3.12"), (WINDOWS, "3.13"), ("aarch64-apple-darwin", "3.12")],
)
def test_each_python_gets_the_wheels_that_uv_installs(project, platform, python):
    installed = pip_synced(project / "pylock.all.toml", platform, python)
    assert len(installed) > len(REQUIREMENTS)
    for lock in ("uv.lock", "pylock.all.toml"):
        assert Plan(project / lock, platform, f"--python {python}").wheels == installed


def test_an_open_host_is_a_current_linux_with_the_oldest_python(project):
    plan = Plan(project / "uv.lock")
    assert plan.host == "linux x86_64 3.10"
    assert plan.wheels == pip_synced(project / "pylock.all.toml", "x86_64-manylinux_2_40", "3.10")


@pytest.mark.parametrize("name", ["uv.lock", "pylock.all.toml"])
def test_a_package_has_the_line_of_its_name(project, name):
    lines = (project / name).read_text().splitlines()
    for package in Plan(project / name).packages.values():
        assert lines[package["line"] - 2].startswith("[[package")
        assert lines[package["line"] - 1] == f'name = "{package["name"]}"'


@pytest.mark.parametrize(
    ("platform", "python", "host"),
    [
        (WINDOWS, "3.12", "windows x86_64 3.12"),
        ("aarch64-manylinux_2_28", "3.12", "linux aarch64 3.12"),
        ("x86_64-unknown-linux-musl", "3.13", "linux x86_64 3.13"),
    ],
)
def test_a_lock_for_one_platform_tells_it_by_its_wheels(tmp_path, wheels, platform, python, host):
    flags = ["--python-platform", platform, "--python-version", python]
    lock = compile_pylock(tmp_path, wheels, ["native", "library"], *flags)
    plan = Plan(lock)
    assert plan.host == host
    assert plan.wheels["native"] is not None
    assert set(plan.wheels) == set(re.findall(r'(?m)^name = "(.*)"', lock.read_text()))
    assert Plan(lock, LINUX).installed is None


def test_a_wrong_python_is_no_reason_for_another_platform(tmp_path):
    publish(tmp_path, "compiler", tags="cp312-cp312-manylinux_2_28_x86_64")
    write_project(tmp_path / "p", "app", ["compiler; sys_platform == 'linux'"])
    lock = lock_project(tmp_path / "p", tmp_path)
    assert Plan(lock).host == "linux x86_64 3.12"
    plan = Plan(lock, "--python 3.13")
    assert (plan.host, plan.codes) == ("linux x86_64 3.13", ["wrong-python"])


CHOICES = """
[project.optional-dependencies]
cpu = ["framework==1.0"]
gpu = ["framework==2.0"]
Big_Docs = ["docs"]
all = ["app[gpu,big-docs]"]
empty = []
[dependency-groups]
dev = ["tester"]
lint = ["lint"]
old = ["forked==1.0"]
new = ["forked==2.0", "app[gpu]", {include-group = "lint"}]
[tool.uv]
conflicts = [[{extra = "cpu"}, {extra = "gpu"}], [{extra = "cpu"}, {extra = "all"}],
    [{group = "old"}, {group = "new"}], [{extra = "cpu"}, {group = "new"}]]
"""


@pytest.fixture(scope="module")
def choices(tmp_path_factory, wheels):
    folder = tmp_path_factory.mktemp("choices")
    write_project(folder, "app", ["addon"], CHOICES)
    return lock_project(folder, wheels)


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--extra cpu",
        "--extra gpu --no-default-groups",
        "--extra all --group old",
        "--extra big.docs --extra empty --extra cpu --group lint",
        "--group new",
    ],
)
def test_extras_and_groups_choose_among_forks(choices, flags):
    installed = synced(choices.parent, LINUX, *flags.split())
    assert "framework" in installed
    assert Plan(choices, LINUX, f"--python {PYTHON}", flags).wheels == installed


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--extra cpu --extra gpu", "the extra cpu and the extra gpu cannot be installed together"),
        ("--all-extras", "cannot be installed together"),
        ("--group old --group new", "the group new and the group old cannot"),
        ("--extra tpu", 'no extra "tpu"; it has all, big-docs, cpu, empty and gpu'),
        ("--group cpu", 'no group "cpu"'),
    ],
)
def test_a_choice_that_uv_refuses_is_an_error(choices, flags, cause):
    assert synced(choices.parent, LINUX, *flags.split()) is None
    assert cause in error_of(choices, *flags.split())


@pytest.mark.parametrize("default", ['["lint"]', '"all"', "[]"])
def test_the_project_names_its_default_groups(tmp_path, wheels, default):
    more = '[project.urls]\n"Документация" = "https://example.org"\n'
    more += '[dependency-groups]\ndev = ["tester"]\nlint = ["lint"]\n'
    more += f"[tool.uv]\ndefault-groups = {default}"
    write_project(tmp_path, "app", ["docs"], more)
    assert Plan(lock_project(tmp_path, wheels)).wheels == synced(tmp_path, LINUX)


@pytest.mark.parametrize("is_project", [True, False])
def test_a_workspace_installs_what_its_root_needs(tmp_path, wheels, is_project):
    settings = '[tool.uv.workspace]\nmembers = ["one", "two"]\n[dependency-groups]\n'
    settings += """dev = ["library[docs]", "forked", "tester; os_name == 'nt'"]\n"""
    (tmp_path / "pyproject.toml").write_text(settings)
    if is_project:
        write_project(
            tmp_path, "app", ["one[more]"], f"{settings}[tool.uv.sources]\none.workspace = true"
        )
    write_project(tmp_path / "one", "one", ["cuda"], 'optional-dependencies.more = ["speed"]')
    write_project(tmp_path / "two", "two", ["addon"], '[dependency-groups]\ndev = ["lint"]')
    lock = lock_project(tmp_path, wheels)
    for platform in (WINDOWS, "aarch64-apple-darwin"):
        installed = synced(tmp_path, platform)
        assert ("addon" in installed) != is_project
        assert Plan(lock, platform, f"--python {PYTHON}").wheels == installed


def test_a_script_has_a_lock_of_its_own(tmp_path, wheels):
    needs = json.dumps(
        ["library[fast]", "forked", "tester; os_name == 'nt'", "lint; python_version < '3'"]
    )
    header = f'# /// script\n# requires-python = ">=3.10"\n# dependencies = {needs}\n# ///\n'
    (tmp_path / "train.py").write_text(header)
    lock_project(tmp_path, wheels, "--script", "train.py")
    uv("export", "--frozen", "--script", "train.py", "-o", "pylock.toml", cwd=tmp_path)
    for platform, python in [(LINUX, "3.12"), (WINDOWS, "3.13")]:
        installed = pip_synced(tmp_path / "pylock.toml", platform, python)
        assert Plan(tmp_path / "train.py.lock", platform, f"--python {python}").wheels == installed


def test_a_lock_may_refuse_a_platform_or_a_python(tmp_path, wheels):
    write_project(tmp_path, "app", ["docs"], """[tool.uv]\nenvironments = ["os_name == 'nt'"]""")
    lock = lock_project(tmp_path, wheels)
    assert synced(tmp_path, LINUX) is None
    assert Plan(lock, LINUX).codes == ["wrong-platform"]
    assert Plan(lock, "--python 3.9").codes == ["wrong-python"]
    assert Plan(lock).host == "windows x86_64 3.10"
    assert Plan(lock).wheels == synced(tmp_path, WINDOWS)


def test_wheels_are_found_wherever_their_sources_lie(tmp_path, wheels):
    """A URL, a file, a folder of wheels and an index, beside a folder that has to be built."""
    folder = tmp_path / "my project"
    (folder / "flat").mkdir(parents=True)
    shutil.copy(wheels / "own-1.0-py3-none-any.whl", folder)
    shutil.copy(wheels / "epoch-1!2.0+cu128-py3-none-any.whl", folder / "flat")
    write_project(tmp_path / "tool", "tool", ["lint"])
    with Index(wheels) as index:
        sources = f"""[tool.uv.sources]
            own.path = "own-1.0-py3-none-any.whl"
            docs.url = "{index.url}/files/docs-1.0-py3-none-any.whl"
            tool = {{path = "../tool", editable = true}}"""
        write_project(folder, "app", ["own", "docs", "tool", "epoch"], sources)
        uv("lock", "--default-index", index.simple, "--find-links", "flat", cwd=folder)
        uv("export", "--frozen", "-o", "pylock.toml", cwd=folder)
        installed = synced(folder, LINUX, "--no-install-package", "tool")
        assert len(installed) == 4
        for lock in ("uv.lock", "pylock.toml"):
            plan = Plan(folder / lock, "--download", env={"XDG_CACHE_HOME": str(tmp_path / lock)})
            assert plan.wheels == {**installed, "tool": None}
            assert "source-only" in plan.codes


def test_a_pylock_has_extras_and_groups_too(tmp_path, wheels):
    markers = {
        "docs": "'big-docs' in extras",
        "speed": "'big-docs' not in extras and os_name == 'posix'",
        "lint": "'lint' in dependency_groups",
        "tester": "'default' in dependency_groups or 'big' in extras",
    }
    text = """lock-version = "1.0"\ncreated-by = "tests"\nextras = ["big", "big-docs"]
        dependency-groups = ["lint"]\ndefault-groups = ["default"]\n"""
    for name, marker in markers.items():
        text += f"""[[packages]]\nname = "{name}"\nversion = "1.0"\nmarker = "{marker}"
            [[packages.wheels]]\npath = '{wheels}/{name}-1.0-py3-none-any.whl'\nhashes = {{}}\n"""
    (lock := tmp_path / "pylock.toml").write_text(text)
    for flags in ("", "--extra Big_Docs", "--all-extras"):
        assert Plan(lock, flags).wheels == pip_synced(lock, LINUX, PYTHON, *flags.split())
    assert set(Plan(lock, "--group lint").wheels) == {"speed", "lint", "tester"}
    assert set(Plan(lock, "--no-default-groups").wheels) == {"speed"}


def test_pips_report_names_what_pip_installs(tmp_path, wheels):
    flags = ["--no-index", "--find-links", wheels, "--target", "site", "--report", "report.json"]
    pip("install", *flags, *REQUIREMENTS, wheels / "own-1.0-py3-none-any.whl", cwd=tmp_path)
    plan = Plan(tmp_path / "report.json")
    assert plan.wheels == take_installed(tmp_path / "site")
    assert plan.host.endswith(PYTHON)
    assert "not-downloaded" not in plan.codes
    lines = (tmp_path / "report.json").read_text().splitlines()
    for name, package in plan.packages.items():
        assert lines[package["line"] - 1].strip() == f'"name": "{name}",'


def test_a_report_for_another_platform_goes_by_its_wheels(tmp_path, wheels):
    flags = ["--no-index", "--find-links", wheels, "--target", "site", "--report", "report.json"]
    flags += ["--platform", "win_amd64", "--python-version", "3.12", "--only-binary", ":all:"]
    pip("install", *flags, "native", cwd=tmp_path)
    plan = Plan(tmp_path / "report.json")
    assert (plan.host, plan.wheels) == ("windows x86_64 3.12", take_installed(tmp_path / "site"))


def test_pips_own_lock_names_what_pip_installs(tmp_path, wheels):
    if pip("lock", "--help", cwd=tmp_path, check=False).returncode != 0:
        pytest.skip("`pip lock` needs pip 25.1")
    flags = ["--no-index", "--find-links", wheels, *REQUIREMENTS]
    pip("lock", *flags, cwd=tmp_path)
    pip("install", "--target", "site", *flags, cwd=tmp_path)
    assert Plan(tmp_path / "pylock.toml").wheels == take_installed(tmp_path / "site")
