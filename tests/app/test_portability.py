"""The commands where some modules are absent: on Windows, on a server without torch, with no compiler."""

import os
import re
import signal
import subprocess
import sys
import tomllib
from contextlib import contextmanager, suppress
from importlib.metadata import packages_distributions, requires
from pathlib import Path
from urllib.request import urlopen

import pandas as pd
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.app.harness.languages import write_text_set
from tests.app.harness.materials import write_tone_set
from tests.app.harness.processes import wait_until

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
POSIX_MODULES = ("fcntl", "resource", "pwd", "grp", "termios")
REMOVE_POSIX_FUNCTIONS = "import os; del os.nice, os.killpg, os.setsid"
# scipy.stats reads the attributes of sys.modules["torch"], so that entry cannot be None.
BLOCK_TORCH_BY_FINDER = """
class TorchBlocker:
    def find_spec(self, name, path, target=None):
        if name == "torch":
            raise ModuleNotFoundError(name=name)

del sys.modules["torch"]
sys.meta_path.insert(0, TorchBlocker())
"""
STUDY = 'name = "words"\nstimuli = ["adult"]\nlisteners_per_group = 3\n'


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BABBLELAB_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("BABBLELAB_DATABASE_URL", raising=False)
    write_tone_set(tmp_path / "adult")
    (tmp_path / "study.toml").write_text(STUDY)

    def run(arguments, expected_status=0):
        result = subprocess.run(build_command(arguments), capture_output=True, text=True)
        output = result.stdout + result.stderr
        assert result.returncode == expected_status and "Traceback" not in output, output
        return output

    return run


@pytest.fixture
def block_modules(tmp_path, monkeypatch):
    """Make importing the named modules fail in every Python process that the test starts."""

    def block(names, statement=""):
        (tmp_path / "site").mkdir()
        source = f"import sys\nsys.modules.update(dict.fromkeys({list(names)!r}))\n{statement}\n"
        (tmp_path / "site/sitecustomize.py").write_text(source)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))

    return block


def build_command(arguments):
    return [sys.executable, "-m", "babblelab.app", *arguments.split()]


@contextmanager
def start_server(arguments):
    """Yield the server's URL, then stop it as Ctrl-C does."""
    with subprocess.Popen(
        build_command(arguments),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits SIG_IGN
    ) as process:
        try:
            link = next(line.split()[1] for line in process.stdout if line.startswith("Listeners:"))
            url = link.partition("/s/")[0]
            wait_until_healthy(url)
            yield url
        finally:
            os.killpg(process.pid, signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[0]


def wait_until_healthy(url):
    def is_healthy():
        with suppress(OSError), urlopen(f"{url}/healthz", timeout=60) as reply:
            return reply.status == 200
        return False

    wait_until(is_healthy)


def list_distributions(requirements, extras=()):
    """The names of the `requirements` that apply on this system, and of all that they depend on."""
    names = set()
    for requirement in map(Requirement, requirements):
        marker = requirement.marker
        if not marker or any(marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            names.add(canonicalize_name(requirement.name))
            names |= list_distributions(requires(requirement.name) or (), requirement.extras)
    return names


def run_study(run_command):
    run_command("study create study.toml")
    assert "words" in run_command("study list")
    with start_server("serve --port 0") as url:
        run_command(f"study rehearse words --listeners 3 --url {url}")
    run_command("study export words --simulated --out answers.csv")
    assert pd.read_csv("answers.csv")["listener"].nunique() == 3
    run_command("study report words --simulated --out report")
    run_command("admin backup backup.tar")


@pytest.mark.slow
def test_study_commands_without_posix_modules_succeed(run_command, block_modules, monkeypatch):
    block_modules(POSIX_MODULES, REMOVE_POSIX_FUNCTIONS)
    run_study(run_command)
    monkeypatch.setenv("BABBLELAB_HOME", "restored")
    run_command("admin restore backup.tar")
    assert "words" in run_command("study list")


@pytest.mark.slow
def test_demo_without_posix_modules_serves_until_interrupted(run_command, block_modules, monkeypatch):
    block_modules(POSIX_MODULES, REMOVE_POSIX_FUNCTIONS)
    with start_server("demo demo --port 0") as url:
        with urlopen(f"{url}/healthz", timeout=60) as reply:
            assert reply.headers["Server"] == "waitress"
        monkeypatch.setenv("BABBLELAB_HOME", "demo/service")
        run_command("admin backup backup.tar")
        assert "A server is using" in run_command("admin restore backup.tar", expected_status=1)
    assert len(pd.read_csv("demo/responses.csv")) == 4


@pytest.mark.slow
def test_study_commands_with_server_group_only_succeed(run_command, block_modules):
    installed = list_distributions(PROJECT["dependency-groups"]["server"]) | {"babblelab"}
    assert not installed & {"torch", "numba", "openai-whisper", "vocaltractlab-cython", "dask"}
    absent_modules = [
        module
        for module, distributions in packages_distributions().items()
        if installed.isdisjoint(map(canonicalize_name, distributions))
    ]
    block_modules(absent_modules, BLOCK_TORCH_BY_FINDER)
    write_text_set(Path("mixed"), ["bad", "schön", "妈"], language=["en", "de", "zh"])
    Path("study.toml").write_text(STUDY.replace("adult", "mixed") + 'page_language = "zh"\n')
    run_study(run_command)
    assert set(pd.read_csv("answers.csv")["language"]) == {"en", "de", "zh"}


@pytest.mark.slow
def test_excerpt_without_pocketsphinx_names_install_command(run_command, block_modules):
    block_modules(["pocketsphinx"])
    assert "pip install pocketsphinx" in run_command("excerpt bead --from adult --out cut", expected_status=1)
    run_command("learn bead --trials 0 --no-pictures --out learned")


@pytest.mark.slow
def test_report_model_without_openmp_writes_other_sections(run_command, block_modules, tmp_path):
    block_modules([])
    (tmp_path / "site/gpboost.py").write_text("raise OSError('libgomp.so.1: cannot open shared object file')")
    Path("answers.csv").write_text("listener,target,response\n1,bad,bed\n2,bad,bad\n")
    assert "libgomp1" in run_command("report answers.csv --model --out report")
    assert pd.read_csv("report/summary.csv")["word_accuracy"].tolist() == [0.5]
    assert "libgomp1" in Path("report/report.html").read_text(encoding="utf-8")


def test_constraints_pin_every_declared_dependency_without_urls():
    text = (ROOT / "constraints.txt").read_text(encoding="utf-8")
    versions = dict(re.findall(r"^([\w-]+)==(\S+)", text, re.MULTILINE))
    groups = [*PROJECT["project"]["optional-dependencies"].values(), *PROJECT["dependency-groups"].values()]
    for line in sum(groups, PROJECT["project"]["dependencies"]):
        requirement = Requirement(line)
        assert versions[canonicalize_name(requirement.name)] in requirement.specifier
    assert "://" not in text
