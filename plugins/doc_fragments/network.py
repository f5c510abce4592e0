class ModuleDocFragment:
    DOCUMENTATION = """
options:
  network:
    description: The proxies, certificates and logins, as the CLI encodes them.
    type: str
"""
