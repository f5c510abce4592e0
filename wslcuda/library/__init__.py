"""The verbs. Each takes the settings as keyword arguments, named as in a settings file."""
