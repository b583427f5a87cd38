"""Vector data: the places that users give, and the layers that Pliant writes for a GIS."""
