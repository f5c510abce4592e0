"""Serve downloads to hosts from the controller: from a bundle, or fetched once for all."""
