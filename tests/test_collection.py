"""What has to be said in two places says the same in both."""

import ast
from dataclasses import replace

import pytest
import yaml

import wslcuda
from scripts import role_docs
from tests.evidence import machine
from wslcuda.collection import ROOT
from wslcuda.components import driver, variables
from wslcuda.settings import sources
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


@pytest.mark.parametrize("role", ROLES)
def test_a_roles_generated_files_are_current(role):
    for path, text in role_docs.build_files(ROOT / "roles" / role).items():
        assert path.read_text() == text, "run ./run docs"
    page = (ROOT / "roles" / role / "README.md").read_text()
    assert all(f"`{name}`" in page for name in options(role))


def test_the_planner_sets_only_variables_that_the_roles_declare():
    request = sources.gather(
        {"cuda": "11.7", "cudnn": True, "local_installer": True, "venv": "~/v", "libtorch": "~/l"}
    )
    solution = advice.solve(request, machine(), None)
    roles = variables.by_role(replace(solution, conda={"specs": [], "unlink": []}), machine())
    roles["driver"] = driver.wanted(sources.gather({"install_driver": True}), machine())
    others = ["dpkg_repair", "undo", "cuda_default"]
    assert sorted([*roles, *others]) == sorted([*variables.ROLES, "undo"]) == ROLES
    for role, values in roles.items():
        assert {f"{role}_{name}" for name in values} <= set(options(role))
    assert list(variables.BUILD_DEPS) == options("build_deps")["build_deps_packages"]["default"]


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("roles/*/tasks/*.yml")), ids=lambda path: path.parts[-3]
)
def test_a_task_passes_only_what_its_module_takes(path):
    for task in yaml.safe_load(path.read_text()):
        for name in (each for each in task if each.startswith("wslcuda.gpu.")):
            source = ast.parse((ROOT / f"plugins/modules/{name.rpartition('.')[2]}.py").read_text())
            _, declared = (
                ast.literal_eval(node.value)
                for node in source.body
                if isinstance(node, ast.Assign | ast.AnnAssign)
            )
            assert set(task[name] or {}) <= set(declared)


def test_the_package_and_the_collection_share_a_version():
    assert yaml.safe_load((ROOT / "galaxy.yml").read_text())["version"] == wslcuda.__version__


@pytest.mark.parametrize("path", sorted(ROOT.glob("plugins/modules/*.py")), ids=lambda it: it.stem)
def test_a_module_documents_each_of_its_options(path):
    documentation, declared = (
        ast.literal_eval(node.value)
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.Assign | ast.AnnAssign)
    )
    documented = yaml.safe_load(documentation)["options"]
    assert all(each.pop("description") for each in documented.values())
    network = {"network": {"type": "str"}} if "network.OPTION" in path.read_text() else {}
    for each in declared.values():
        each.pop("no_log", None)
    assert documented == declared | network
