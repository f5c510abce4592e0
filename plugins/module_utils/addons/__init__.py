"""Find, build, keep and inspect add-ons: the packages that are compiled for a torch or a GPU."""
