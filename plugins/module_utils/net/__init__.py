"""Download with a host's proxies, certificates and logins."""
