"""Satellite and aerial scenes. Only `access`, and what imports it, loads rasterio."""
