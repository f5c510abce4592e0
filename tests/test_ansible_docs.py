"""The real ansible-doc reads every role and module, and each task fits its module."""

import runpy
from functools import cache
from unittest import mock

import pytest
import yaml

from plugins.module_utils.rpc import dispatch
from tests.ansible_programs import COLLECTION, run_ansible
from wslcuda.collection import ROOT

TASK_FILES = sorted([*ROOT.glob("roles/*/tasks/*.yml"), *ROOT.glob("playbooks/tasks/*.yml")])


@cache
def load_spec(module):
    with mock.patch.object(dispatch, "run_module") as run:
        runpy.run_module(f"plugins.modules.{module}", run_name="__main__")
    return dispatch.build_argument_spec(run.call_args.args[1].__annotations__["options"])


def list_tasks(tasks):
    """Return the tasks, and those inside their blocks."""
    return [inner for task in tasks for inner in [task, *list_tasks(task.get("block", []))]]


@pytest.mark.parametrize(
    ("kind", "files"), [("module", "plugins/modules/*.py"), ("role", "roles/*")]
)
def test_ansible_doc_prints_each(tmp_path, kind, files):
    (tmp_path / COLLECTION).parent.mkdir(parents=True)
    (tmp_path / COLLECTION).symlink_to(ROOT)
    names = [f"wslcuda.gpu.{path.stem}" for path in ROOT.glob(files)]
    text = run_ansible(tmp_path, "ansible-doc", "-t", kind, *names)
    assert [name for name in names if name not in text] == []


def test_each_task_gives_its_module_what_that_needs_and_no_more():
    for path in TASK_FILES:
        for task in list_tasks(yaml.safe_load(path.read_text())):
            for action in [key for key in task if key.startswith("wslcuda.gpu.")]:
                spec, given = (
                    load_spec(action.removeprefix("wslcuda.gpu.")),
                    {**task.get("args", {}), **(task[action] or {})},
                )
                required = {name for name in spec if spec[name].get("required")}
                assert required <= set(given) <= set(spec), task["name"]
