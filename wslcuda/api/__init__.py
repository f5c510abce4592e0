"""Implement the library's verbs. Each takes the settings as keyword arguments."""
