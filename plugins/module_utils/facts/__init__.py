"""Gather a host's facts, and change nothing."""
