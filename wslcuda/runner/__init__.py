"""Run the collection's playbooks through ansible-runner."""
