"""`up .` in a cloned project, with PyPI's real packages."""

import json

import pytest

from tests.lab import states
from tests.lab.controller import flags
from tests.lab.host import HOME, RTX_5090, USER, Host
from tests.lab.states import state
from tests.recipes import recipe
from tests.scenarios import common
from tests.scenarios.cli import items, python, refused, results, settled, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.full]

PAPER, VENV = f"{HOME}/paper", f"{HOME}/paper/.venv"
INSIDE = {"program": "cd paper; wslcuda"}
FILES = {
    "requirements.txt": "--extra-index-url https://download.pytorch.org/whl/cu117\n"
    "torch\neinops\nwget\n-e ./lib\n",
    "lib/setup.py": "import setuptools\nsetuptools.setup(name='lib', install_requires=['six'])\n",
    "lib/lib.py": "",
}
# It asks for a login, as a server that is after one would.
INDEX = """\
import http.server, os
class Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        print(self.path, self.headers["Authorization"], file=open("/tmp/asked", "a"))
        return self.send_error(401) if os.path.exists("/tmp/ask") else super().send_head()
http.server.HTTPServer(("127.0.0.2", 8741), Handler).serve_forever()
"""


def write(host, files):
    for name, text in files.items():
        host.write(f"{PAPER}/{name}", text, USER)


@state(common.installed_on_path)
def cloned(host):
    write(host, FILES)
    host.set_gpu("596.21, 0x220410DE, NVIDIA GeForce RTX 3090, 8.6")
    return settled(host, recipe("An old project"), **INSIDE)


def test_it_installs_into_the_projects_venv_and_imports_each_package(start):
    host, report = start(cloned), cloned.result
    stack = report["stack"]
    assert (stack["venv"], stack["files"]) == (VENV, ["requirements.txt", "lib/setup.py"])
    assert (stack["builds"], stack["as_of"], stack["resolved"]["einops"]) == (
        ["lit", "wget"],
        "2023-06-01",
        "0.6.1",
    )
    checks = ("requirements agree", "import einops", "import wget", "import six")
    assert {results(report)[name] for name in checks} == {"passed"}
    assert python(host, "import lib; print(lib.__file__)", VENV) == f"{PAPER}/lib/lib.py"
    held = wslcuda(host, "plan paper")["stack"]["resolved"]
    assert held == stack["resolved"] | {"lib": "0.0.0"}


def test_a_second_up_needs_no_network_and_a_changed_file_is_drift(start):
    host = start(cloned)
    nowhere = "--pypi-mirror http://127.0.0.1:1/simple --torch-mirror http://127.0.0.1:1/whl"
    host.run("sed -i '1i # A comment.' paper/requirements.txt")
    report = wslcuda(host, f"up paper {nowhere}")
    assert (report["steps"], report["stack"]["as_of"]) == ([], "2023-06-01")
    assert not any("not resolved" in warning for warning in report["warnings"])
    host.run("sed -i s/einops/einops==0.7.0/ paper/requirements.txt")
    assert items(wslcuda(host, "plan paper --check", 4), "replace") == ["einops 0.6.1 -> 0.7.0"]
    settled(host, recipe("Run a project"), **INSIDE)
    wslcuda(host, "undo --yes")
    assert python(host, "import einops; print(einops.__version__)", VENV) == "0.6.1"


def test_a_lock_holds_the_whole_set(start):
    host = start(cloned)
    wslcuda(host, "lock paper")
    wslcuda(host, "lock paper -o pylock.toml")
    wheels = json.loads(host.run("cat paper/wslcuda.lock"))["wheels"]
    assert {"torch", "einops", "wget", "six"} <= set(wheels)
    assert wheels["wget"]["sha256"][0] in host.run("cat pylock.toml")
    host.run("rm -r paper/.venv")
    settled(host, "up paper --locked")
    assert python(host, "import lib, einops; print(einops.__version__)", VENV) == "0.6.1"
    host.run("echo toml >> paper/requirements.txt")
    refused(host, "up paper --locked --yes", "lock-differs")


def test_a_missing_system_library_is_foreseen_or_named():
    with Host.start() as host:
        write(host, {"requirements.txt": "torch==2.0.1\nsounddevice\n"})
        report = wslcuda(host, "up paper --yes --no-gpu-check --cuda 11.7 --no-system", 1)
        line = "sudo apt-get install libportaudio2"
        assert any(line in warning for warning in report["warnings"])
        assert line in report["error"]["evidence"][0]
        report = settled(host, "up paper --no-gpu-check --build-deps python")
        assert "libportaudio2" in items(report, "install")
        assert results(report)["import sounddevice"] == "passed"


def test_a_project_that_needs_python_3_7_gets_it(start):
    host = start(common.installed_on_path)
    write(host, {"requirements.txt": "torch==1.4.0\nscikit-learn==0.21.3\n"})
    flags = "--no-system --torch-mirror pypi --gpu sm_75 --packages torch"
    report = settled(host, f"up paper {flags}")
    assert (report["stack"]["python"], results(report)["import scikit-learn"]) == ("3.7", "passed")


def test_a_files_index_needs_consent_and_gets_no_other_login(start):
    host = start(cloned)
    host.write("/tmp/index.py", INDEX)
    host.write(f"{HOME}/.netrc", "default login me password s3cret\n", USER)
    host.run("""
        mkdir index; cd index; sed s/lib/only-there/ ../paper/lib/setup.py > setup.py
        mkdir only-there; ../paper/.venv/bin/python setup.py -q bdist_wheel -d only-there
        setsid python3 /tmp/index.py >/dev/null 2>&1 </dev/null &
        cd ../paper
        printf -- '--extra-index-url http://127.0.0.2:8741\\nonly-there\\n' >> requirements.txt
    """)
    error = refused(host, "up paper", "not-confirmed")
    assert "--yes" in error["hint"]
    assert host.attempt("test -e /tmp/asked").returncode == 1
    host.run("touch /tmp/ask")
    refused(host, "up paper --yes", "no-solution")
    host.run("rm /tmp/ask")
    assert items(settled(host, "up paper"), "use index") == ["http://127.0.0.2:8741"]
    assert {line.split()[1] for line in host.run("cat /tmp/asked").splitlines()} == {"None"}


def test_relaxed_pins_stay_moved_and_a_setup_py_that_imports_torch_is_built(start):
    host = start(common.installed_on_path)
    host.write("/etc/lab-gpus", RTX_5090 + "\n")
    setup = "import setuptools, torch\nsetuptools.setup(name='ops', version='1')\n"
    write(host, {"requirements.txt": "torch==1.12.1\n./ops\n", "ops/setup.py": setup})
    words = "up paper --no-system"
    assert "--relax" in refused(host, words + " --yes", "gpu-too-new-for-wheel")["hint"]
    [moved] = wslcuda(host, recipe("Pins that cannot run here") + " --yes --no-system", **INSIDE)[
        "stack"
    ]["relaxed"]
    assert (moved["name"], moved["wanted"], moved["got"]) == ("torch", "==1.12.1", "2.15.0+cu132")
    assert wslcuda(host, words)["steps"] == []
    assert "ops" in host.run(f"{VENV}/bin/pip freeze")


def test_a_project_on_another_host_is_read_there(start):
    here, there = start(states.wsl_controller), start(states.wsl)
    write(there, {"environment.yml": "dependencies:\n- python=3.11\n- pytorch=2.0.1\n- six\n"})
    here.add("gpu1", there)
    mirrors = flags(there).replace(there.url, there.outside_url)
    report = settled(here, f"up '~/paper' -H gpu1 --no-system --no-gpu-check --cuda 11.7 {mirrors}")
    assert report["stack"]["files"] == [f"{PAPER}/environment.yml"]
    assert results(report)["import six"] == "passed"
