"""Prove a stack by running it."""
