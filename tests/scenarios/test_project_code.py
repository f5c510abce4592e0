"""`up .` ends only when the project's code imports, with PyPI's real packages."""

import pytest

from tests.scenarios import common
from tests.scenarios.cli import python, results, settled, wslcuda
from tests.scenarios.test_project import INSIDE, VENV, write

pytestmark = [pytest.mark.lab, pytest.mark.full]

UP = "up . --cuda 11.7 --no-system"
IMPORTS = "the project's imports"


def list_held(report):
    return [each["name"] + each["specifier"] for each in report["stack"]["held"]]


def test_a_broken_pair_is_mended_and_remembered_and_a_missing_package_is_inferred(start):
    host = start(common.installed_on_path)
    # That Jinja2 imports a name that MarkupSafe 2.1 has dropped.
    write(host, {"requirements.txt": "jinja2==2.11.3", "main.py": "import jinja2, yaml"})
    report = settled(host, UP, **INSIDE)
    assert (list_held(report), results(report)[IMPORTS]) == (["markupsafe<2.1.0"], "passed")
    assert report["stack"]["inferred"] == [{"name": "pyyaml", "source": "main.py:1"}]
    assert python(host, "import jinja2, yaml; print(jinja2.__version__)", VENV) == "2.11.3"
    assert list_held(wslcuda(host, "plan . --no-system", **INSIDE)) == ["markupsafe<2.1.0"]
    assert list_held(settled(host, UP + " --with toml", **INSIDE)) == ["markupsafe<2.1.0"]
    host.run("cd paper; wslcuda lock . --no-system; rm -r .venv")
    assert results(settled(host, "up . --locked --no-system", **INSIDE))[IMPORTS] == "passed"


def test_a_pin_moves_only_with_relax(start):
    host = start(common.installed_on_path)
    write(host, {"requirements.txt": "six==1.9.0", "main.py": "from six import ensure_str"})
    error = wslcuda(host, UP + " --yes", 1, **INSIDE)["error"]
    assert (error["code"], error["hint"].endswith("--relax")) == ("verify-failed", True)
    assert python(host, "import six; print(six.__version__)", VENV) == "1.9.0"
    report = settled(host, UP + " --relax", **INSIDE)
    assert (list_held(report), report["stack"]["relaxed"][0]["name"]) == (
        ["six>=1.12.0,<1.13"],
        "six",
    )


def test_an_unknown_module_and_a_failing_command_are_no_done(start):
    host = start(common.installed_on_path)
    write(host, {"main.py": "import nosuchmodule", "other.py": "import six; print('ran')"})
    report = wslcuda(host, UP + " --yes", 1, **INSIDE)
    assert "main.py, line 1: import nosuchmodule" in report["error"]["evidence"][0]
    up = f"cd paper; wslcuda {UP} --yes --entry other.py -- python"
    assert '"detail": "ran"' in host.run(f"{up.replace('--yes', '--yes --json')} other.py")
    assert host.attempt(f"{up} main.py").returncode == 1
