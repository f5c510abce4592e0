"""This package reads the probe's facts into a Machine."""
