---
argument_specs:
  main:
    short_description: Keep a Python's headers in a user's home, without root
    description:
      - They are conda-forge's. `torch` puts them on the CPATH of each environment whose Python lacks
        its own.
    options:
      python_headers_version:
        description: The Python, as a quoted X.Y.
        type: str
        required: true
      python_headers_packages:
        description: The files that a plan chose. Without them, the role asks their source.
        type: list
        elements: dict
        default: []
      python_headers_pins:
        description: As in a lock file, each package's version and sha256 hashes.
        type: dict
        default: {}
      python_headers_conda_channel:
        description: The URL of conda-forge, or of its mirror. Needed for whatever comes from there.
        type: str
      python_headers_user:
        description: Whose home it is. By default that of the user that Ansible logs in as.
        type: str
