#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.rpc import dispatch
from ..module_utils.undo import playbook_runs

DOCUMENTATION = """
module: journal
short_description: Begin or end a run that wslcuda undo can take back
description:
  - The other modules note their changes under the run that C(_WSLCUDA_RUN) names in their
    environment. A run that has changed nothing is dropped at its end.
  - It serves the playbook C(wslcuda.gpu.site), and never reports a change.
extends_documentation_fragment:
  - wslcuda.gpu.common
options:
  plan:
    description: The run's C(owner), C(stack), C(steps) and C(record).
    type: dict
    required: true
  end:
    description: The run to end. Without it, one is begun.
    type: str
"""

RETURN = """
run:
  description: The run's name, which is empty in check mode.
  returned: success
  type: str
"""

OPTIONS = {
    "plan": {"type": "dict", "required": True},
    "end": {"type": "str"},
}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), playbook_runs.run_task)
