"""What has to be said in two places says the same in both."""

import ast

import pytest
import yaml

import wslcuda
from tests.evidence import machine
from wslcuda.collection import ROOT
from wslcuda.planner import variables
from wslcuda.settings import sources
from wslcuda.settings.request import SETTINGS, flag
from wslcuda.solve import advice

ROLES = sorted(path.name for path in (ROOT / "roles").iterdir())


def options(role):
    specs = yaml.safe_load((ROOT / "roles" / role / "meta/argument_specs.yml").read_text())
    return specs["argument_specs"]["main"]["options"]


@pytest.mark.parametrize("role", ROLES)
def test_defaults_agree_with_the_argument_spec(role):
    path = ROOT / "roles" / role / "defaults/main.yml"
    defaults = yaml.safe_load(path.read_text()) if path.exists() else {}
    assert defaults == {
        name: each["default"] for name, each in options(role).items() if "default" in each
    }


def test_the_planner_sets_only_variables_that_the_roles_declare():
    roles = variables.by_role(
        advice.solve(sources.gather({"cuda": "11.7"}), machine(), None), machine()
    )
    assert sorted(roles) == ROLES
    for role, values in roles.items():
        assert {f"{role}_{name}" for name in values} <= set(options(role))
    assert list(variables.BUILD_DEPS) == options("build_deps")["build_deps_packages"]["default"]


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("plugins/modules/*.py")), ids=lambda path: path.stem
)
def test_a_modules_documentation_agrees_with_its_options(path):
    assignments = [
        node for node in ast.parse(path.read_text()).body if isinstance(node, ast.Assign)
    ]
    documentation, declared = (ast.literal_eval(node.value) for node in assignments)
    documented = yaml.safe_load(documentation)["options"]
    for option in documented.values():
        assert option.pop("description")
    assert documented == declared


def test_the_package_and_the_collection_share_a_version():
    assert yaml.safe_load((ROOT / "galaxy.yml").read_text())["version"] == wslcuda.__version__


def test_the_manual_lists_every_setting():
    manual = (ROOT / "docs/cli.md").read_text() + (ROOT / "docs/pick.md").read_text()
    assert [name for name in SETTINGS if f"`{flag(name)}" not in manual] == []
