"""Answer the CLI's calls, and run Ansible's modules."""
