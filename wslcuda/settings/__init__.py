"""Flags, environment, settings files and inventory variables, merged into one Request."""
