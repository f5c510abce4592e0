"""Merge flags, environment, settings files and inventory variables into one Request."""
