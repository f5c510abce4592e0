"""Reach a host: call the target code there, get root there, and keep other runs out."""
