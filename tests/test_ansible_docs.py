"""The real ansible-doc reads every role and module, and what it shows is what they take."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import yaml

from wslcuda.collection import ROOT

MODULES = sorted(path.stem for path in ROOT.glob("plugins/modules/*.py"))
ROLES = sorted(path.name for path in (ROOT / "roles").iterdir())
TASK_FILES = sorted([*ROOT.glob("roles/*/tasks/*.yml"), *ROOT.glob("playbooks/tasks/*.yml")])


@pytest.fixture(scope="module")
def ansible(tmp_path_factory):
    """Return a function that runs one of Ansible's programs with this collection installed."""
    home = tmp_path_factory.mktemp("ansible")
    namespace = home / "collections/ansible_collections/wslcuda"
    namespace.mkdir(parents=True)
    (namespace / "gpu").symlink_to(ROOT)
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")
    } | {
        "ANSIBLE_HOME": str(home),
        "ANSIBLE_COLLECTIONS_PATH": str(home / "collections"),
        "LC_ALL": "C.UTF-8",
    }

    def run(program, *arguments):
        done = subprocess.run(
            [Path(sys.executable).with_name(program), *arguments],
            cwd=home,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert (done.returncode, "[WARNING]" in done.stderr) == (0, False), done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="module")
def module_docs(ansible):
    names = [f"wslcuda.gpu.{name}" for name in MODULES]
    return json.loads(ansible("ansible-doc", "-t", "module", "--json", *names))


def read_argument_spec(module):
    """Return the spec that a module hands to Ansible, stopping it before it does any work."""
    with (
        mock.patch("ansible.module_utils.basic.AnsibleModule", side_effect=SystemExit) as create,
        pytest.raises(SystemExit),
    ):
        runpy.run_module(f"plugins.modules.{module}", run_name="__main__")
    assert create.call_args.kwargs == {"supports_check_mode": True}
    return create.call_args.args[0]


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
    assert drop_key(documented, "description") == drop_key(read_argument_spec(module), "no_log")


@pytest.mark.parametrize("module", MODULES)
def test_a_module_documents_its_return_values(module, module_docs):
    returned = module_docs[f"wslcuda.gpu.{module}"]["return"]
    assert returned
    assert all({"description", "returned", "type"} <= set(value) for value in returned.values())


def test_ansible_doc_prints_every_module(ansible):
    text = ansible("ansible-doc", "-t", "module", *(f"wslcuda.gpu.{name}" for name in MODULES))
    assert text.count("RETURN VALUES:") == len(MODULES)


def test_ansible_doc_prints_every_role_with_its_variables(ansible):
    text = ansible("ansible-doc", "-t", "role", *(f"wslcuda.gpu.{name}" for name in ROLES))
    for role in ROLES:
        specs = yaml.safe_load((ROOT / "roles" / role / "meta/argument_specs.yml").read_text())
        names = [f"wslcuda.gpu.{role}", *specs["argument_specs"]["main"]["options"]]
        assert [name for name in names if name not in text] == []


@pytest.mark.parametrize("path", TASK_FILES, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_a_task_passes_only_what_its_module_takes(path):
    for task in list_tasks(yaml.safe_load(path.read_text())):
        for action in [key for key in task if key.startswith("wslcuda.gpu.")]:
            spec = read_argument_spec(action.removeprefix("wslcuda.gpu."))
            assert set(task[action] or {}) <= set(spec)
