"""Measure what wslcuda has put on the disk, and give that space back."""
