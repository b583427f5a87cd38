"""The papers' protocols, run on the user's data and written up as reports."""
