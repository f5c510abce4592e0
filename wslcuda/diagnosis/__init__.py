"""From a machine's evidence, or from an error's text, to findings. Pure."""
