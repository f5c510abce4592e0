"""Find and drive uv, pip and Pythons."""
