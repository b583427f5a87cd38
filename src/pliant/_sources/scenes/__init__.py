"""Satellite and aerial scenes.

`access`, `describe`, `bands`, `render` and `ground` load rasterio, which is slow, so code outside this package
imports them inside functions. The other modules work without it.
"""
