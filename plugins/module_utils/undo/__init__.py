"""Take back what a run did to the system."""
