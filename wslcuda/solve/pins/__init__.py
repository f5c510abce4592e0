"""Turn the settings and the files into constraints, starting at `gather_constraints`."""
