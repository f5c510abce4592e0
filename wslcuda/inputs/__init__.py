"""Read what a user supplies into the solver's constraints, starting at `gather_constraints`."""
