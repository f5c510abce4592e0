"""Handle files, processes, users and errors, for every other package."""
