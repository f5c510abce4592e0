"""Solve for the further packages and torch together. The machine limits torch; uv does the rest."""
