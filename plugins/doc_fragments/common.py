"""The documentation that the modules share."""


class ModuleDocFragment:
    DOCUMENTATION = """
options: {}
author: wslcuda maintainers
attributes:
  check_mode:
    description: Can run in check mode, and then changes nothing.
    support: full
notes:
  - This module serves the collection's own roles and playbook, and may change with any release.
    Its options are its role's variables, as that role's tasks show.
  - It returns what it has C(added) and C(removed).
  - When it fails for a known reason, it returns C(problem), with a C(code), a C(message),
    C(evidence) and a C(hint), and C(log), the output of the program that failed.
"""

    NETWORK = """
options:
  network:
    description: The proxies, certificates and logins, as the CLI encodes them. Without the CLI,
      leave it out and use the task's C(environment).
    type: str
"""
