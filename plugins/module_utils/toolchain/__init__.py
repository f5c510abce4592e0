"""Toolkits, compilers and headers in folders of wslcuda's own, which no apt installs."""
