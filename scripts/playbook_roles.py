"""Write the tasks with which site.yml includes the roles, from the registry."""

from wslcuda.collection import ROOT
from wslcuda.components import registry

TASKS = ROOT / "playbooks" / "tasks" / "roles.yml"
_HEAD = "---\n# Generated from wslcuda/components/registry.py by ./run docs.\n"
# The include always runs, so that the tags of the role's own tasks decide.
_TASK = """\
- name: {title}
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.{name}
  when: "'{name}' in __wslcuda_roles"
"""


def render() -> str:
    tasks = (_TASK.format(title=role.title, name=role.name) for role in registry.ROLES)
    return _HEAD + "\n".join(tasks)


if __name__ == "__main__":
    TASKS.write_text(render())
