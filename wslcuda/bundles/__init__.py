"""Write all that a host needs into one file, and serve a run from it."""
