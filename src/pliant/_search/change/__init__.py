"""Ranking pairs of tiles by how their ground has changed between two dates."""
