"""These are the library's verbs. Each takes the settings as keywords, named as in a file."""
