"""From a solution to the roles' variables and the steps that differ from the machine. Pure."""
