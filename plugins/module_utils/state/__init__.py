"""Keep what outlives a run: the journal, the backups and the user's record."""
