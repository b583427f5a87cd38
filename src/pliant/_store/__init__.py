"""A collection on disk: SQLite holds the truth, and scan files are derived from it."""
