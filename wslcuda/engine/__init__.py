"""Take hosts from their facts to a plan, and apply it."""
