"""Throwaway Debian hosts, and stand-ins for what cannot be reached from a test.

See docs/internals/testing.md. The product knows nothing of this: it gets here through the
mirror settings.
"""
