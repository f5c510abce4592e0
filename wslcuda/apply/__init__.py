"""Run the roles through ansible-runner."""
