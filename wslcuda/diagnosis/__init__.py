"""This package turns a machine's facts, or an error's text, into findings. It does no I/O."""
