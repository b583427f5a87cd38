"""Results as people read them: tables, CSV and contact sheets."""
