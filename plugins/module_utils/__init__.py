"""Everything that runs on a target: standard library only, Python 3.6+, no Ansible import."""
