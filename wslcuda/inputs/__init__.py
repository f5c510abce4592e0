"""Read the flags and files that pin versions into constraints for the solver."""
