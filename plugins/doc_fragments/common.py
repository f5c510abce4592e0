"""The documentation that several modules share."""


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
  - When it fails for a known reason, it returns C(problem), with a C(code), a C(message),
    C(evidence) and a C(hint), and C(log), the output of the program that failed.
"""

    APPROVED = """
options:
  approved:
    description: The packages that a plan showed. If given, the module fails rather than remove or
      replace any other.
    type: list
    elements: str
"""

    CUDA = """
options:
  cuda:
    description: The CUDA series, such as C(11.7).
    type: str
    required: true
"""

    FINGERPRINT = """
options:
  fingerprint:
    description: The full fingerprint to expect, for a mirror that signs with its own key.
    type: str
"""

    MIRROR = """
options:
  mirror:
    description: The URL to use in place of NVIDIA's C(.../compute/cuda/repos).
    type: str
"""

    NETWORK = """
options:
  network:
    description: The proxies, certificates and logins, as the CLI encodes them. Without the CLI,
      leave it out and use the task's C(environment).
    type: str
"""

    PYPI_MIRROR = """
options:
  pypi_mirror:
    description: The URL to use in place of PyPI's simple index.
    type: str
"""

    RUN = """
options:
  run:
    description: The name of the run to take back, which is that of its folder in the journal.
    type: str
    required: true
"""

    STORE = """
options:
  packages:
    description: The files that a plan chose. Without them, the module asks their source.
    type: list
    elements: dict
    default: []
  pins:
    description: As in a lock file, each package's version and sha256 hashes. Only these are then
      installed.
    type: dict
    default: {}
  conda_channel:
    description: The URL of conda-forge, or of its mirror. Needed for whatever comes from there.
    type: str
"""

    VERSIONS = """
options:
  versions:
    description: The exact version of some of the packages, by name, as in a lock file. None is
      downgraded.
    type: dict
    default: {}
"""
