"""Choose the stack for a request and a machine: see `entry`, and docs/internals/solver.md."""
