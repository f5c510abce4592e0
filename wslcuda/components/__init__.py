"""Plan each installable thing: its roles' variables, its steps and its downloads."""
