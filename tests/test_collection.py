"""What has to be said in two places says the same in both."""

from dataclasses import replace

import msgspec
import pytest
import yaml

import wslcuda
from scripts import keyword_types, playbook_roles, role_docs
from tests.evidence import machine
from tests.solve.solving import solve_request
from wslcuda.collection import ROOT
from wslcuda.components import cuda, driver, registry
from wslcuda.components.base import ChosenDriver, DesiredState
from wslcuda.engine import planning
from wslcuda.inputs.declared import Declared, Line
from wslcuda.settings import sources
from wslcuda.solve.constraints import Constraints

ROLES = sorted(path.name for path in (ROOT / "roles").iterdir())


def read_options(role):
    specs = yaml.safe_load((ROOT / "roles" / role / "meta/argument_specs.yml").read_text())
    return specs["argument_specs"]["main"]["options"]


def test_the_generated_files_are_current():
    files = role_docs.build_shared_files() | role_docs.build_copied_files()
    files |= {
        playbook_roles.TASKS: playbook_roles.render(),
        keyword_types.FILE: keyword_types.render(),
    }
    for role in ROLES:
        files |= role_docs.build_files(ROOT / "roles" / role)
    assert [path for path, text in files.items() if path.read_text() != text] == [], (
        "run ./run docs"
    )


def test_the_planner_sets_only_variables_that_the_roles_declare():
    request = sources.gather(
        {"cuda": "11.7", "cudnn": True, "local_installer": True, "venv": "~/v", "libtorch": "~/l"}
        | {"docker": True, "kernel": True}
    )
    solution = solve_request(request, machine())
    solution = replace(solution, conda={"specs": [], "unlink": []})
    wanted = driver.build_options(
        sources.gather({"install_driver": True}), Constraints(), machine()
    )
    roles = planning.build_variables(
        DesiredState(solution, machine(), driver=ChosenDriver(wanted, {}))
    )
    rootless = solve_request(sources.gather({"cuda": "12.6", "rootless": True}), machine())
    bare = machine()
    bare.facts["pythons"][0]["has_headers"] = False
    declared = Declared(only_in_conda=[Line("sox", "environment.yml", "sox", "sox")])
    rootless = replace(rootless, inputs=replace(rootless.inputs, declared=declared))
    in_home = planning.build_variables(DesiredState(rootless, bare))
    for role, values in in_home.items():
        roles[role] = {**roles.get(role, {}), **values}
    others = ["dpkg_repair", "undo", "cuda_default", "remove_toolkit", "clean"]
    assert sorted([*roles, *others]) == sorted(registry.BY_NAME) == ROLES
    for role, values in roles.items():
        assert {f"{role}_{name}" for name in values} <= set(read_options(role))
    assert read_options("build_deps")["build_deps_packages"]["default"] == cuda.DEFAULT_BUILD_DEPS


def test_the_package_and_the_collection_share_a_version():
    assert yaml.safe_load((ROOT / "galaxy.yml").read_text())["version"] == wslcuda.__version__


@pytest.mark.parametrize("role", ROLES)
def test_all_tasks_of_a_role_have_its_name_and_a_group_as_tags(role):
    tags = {
        tuple(task["tags"])
        for path in (ROOT / "roles" / role).glob("tasks/*.yml")
        for task in yaml.safe_load(path.read_text())
    }
    groups = [(role, "system"), (role, "environment")]
    # A compiler goes where its toolkit is.
    assert (
        tags == set(groups)
        if role == "host_compiler"
        else len(tags & {(role,), *groups}) == len(tags) == 1
    )


def test_the_execution_environment_gets_every_file_of_the_wheel():
    definition = yaml.safe_load((ROOT / "execution-environment.yml").read_text())
    copied = {each["src"] for each in definition["additional_build_files"]}
    project = msgspec.toml.decode((ROOT / "pyproject.toml").read_bytes())
    assert set(project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]) <= copied
