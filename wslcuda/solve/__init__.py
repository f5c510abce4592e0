"""Choose the stack for a request and a machine. Pure: the index is handed in."""
