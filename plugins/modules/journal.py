#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.rpc import dispatch
from ..module_utils.undo import playbook_runs

DOCUMENTATION = """
module: journal
short_description: Begin or end a run that wslcuda undo can take back
description: >-
  The other modules note their changes under the run that C(_WSLCUDA_RUN) names in their
  environment. A run that has changed nothing is dropped at its end. It serves the playbook
  C(wslcuda.gpu.site), and never reports a change.
extends_documentation_fragment: wslcuda.gpu.common
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, playbook_runs.run_task)
