"""Throwaway Debian hosts, and stand-ins for what cannot be reached from a test.

See README.md beside this file. The product knows nothing of this: it gets here through the
mirror settings.
"""
