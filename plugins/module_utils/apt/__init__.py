"""Ask and drive apt and dpkg."""
