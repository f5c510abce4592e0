"""The real ansible-doc reads every role and module, and what it shows is what they take."""

import json
import runpy
import typing
from functools import cache
from unittest import mock

import pytest
import yaml

from tests.ansible_programs import COLLECTION, run_ansible
from wslcuda.collection import ROOT

MODULES = sorted(path.stem for path in ROOT.glob("plugins/modules/*.py"))
ROLES = sorted(path.name for path in (ROOT / "roles").iterdir())
TASK_FILES = sorted([*ROOT.glob("roles/*/tasks/*.yml"), *ROOT.glob("playbooks/tasks/*.yml")])


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("ansible")
    (home / COLLECTION).parent.mkdir(parents=True)
    (home / COLLECTION).symlink_to(ROOT)
    return home


@pytest.fixture(scope="module")
def module_docs(home):
    return json.loads(run_ansible_doc(home, "module", MODULES, "--json"))


def run_ansible_doc(home, kind, names, *flags):
    full_names = [f"wslcuda.gpu.{name}" for name in names]
    return run_ansible(home, "ansible-doc", "-t", kind, *flags, *full_names)


@cache
def load_module(module):
    """Return the spec that a module hands to Ansible, and its work function, which is not run."""
    with (
        mock.patch("ansible.module_utils.basic.AnsibleModule") as create,
        mock.patch("plugins.module_utils.rpc.dispatch.run_module") as run,
    ):
        runpy.run_module(f"plugins.modules.{module}", run_name="__main__")
    assert create.call_args.kwargs == {"supports_check_mode": True}
    return create.call_args.args[0], run.call_args.args[1]


def list_typed_keys(work, name):
    return set(typing.get_type_hints(work)[name].__annotations__)


def drop_key(options, unwanted):
    return {
        name: {key: value for key, value in option.items() if key != unwanted}
        for name, option in options.items()
    }


def list_tasks(tasks):
    """Return the tasks, and those inside their blocks."""
    return [inner for task in tasks for inner in [task, *list_tasks(task.get("block", []))]]


@pytest.mark.parametrize("module", MODULES)
def test_a_modules_documented_options_equal_its_argument_spec(module, module_docs):
    documented = module_docs[f"wslcuda.gpu.{module}"]["doc"]["options"]
    assert all(option["description"] for option in documented.values())
    spec, _ = load_module(module)
    assert drop_key(documented, "description") == drop_key(spec, "no_log")


@pytest.mark.parametrize("module", MODULES)
def test_a_modules_typed_options_equal_its_argument_spec(module):
    spec, work = load_module(module)
    assert list_typed_keys(work, "options") == set(spec) - {"network"}


@pytest.mark.parametrize("module", MODULES)
def test_a_module_documents_its_return_values(module, module_docs):
    returned = module_docs[f"wslcuda.gpu.{module}"]["return"]
    typed = list_typed_keys(load_module(module)[1], "return")
    # Many results share the optional keys of Changes; Ansible itself documents the last three.
    undocumented = {"added", "removed", "log", "failed", "skipped", "msg"}
    assert returned
    assert typed - undocumented <= set(returned) <= typed
    assert all({"description", "returned", "type"} <= set(value) for value in returned.values())


def test_ansible_doc_prints_every_module(home):
    text = run_ansible_doc(home, "module", MODULES)
    assert text.count("RETURN VALUES:") == len(MODULES)


def test_ansible_doc_prints_every_role_with_its_variables(home):
    text = run_ansible_doc(home, "role", ROLES)
    for role in ROLES:
        specs = yaml.safe_load((ROOT / "roles" / role / "meta/argument_specs.yml").read_text())
        names = [f"wslcuda.gpu.{role}", *specs["argument_specs"]["main"]["options"]]
        assert [name for name in names if name not in text] == []


@pytest.mark.parametrize("path", TASK_FILES, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_a_task_passes_only_what_its_module_takes(path):
    for task in list_tasks(yaml.safe_load(path.read_text())):
        for action in [key for key in task if key.startswith("wslcuda.gpu.")]:
            spec, _ = load_module(action.removeprefix("wslcuda.gpu."))
            assert set(task[action] or {}) <= set(spec)
