"""Solve torch and the further packages together, by putting questions to uv."""
