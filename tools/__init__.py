"""Generators for the parts of the manual that come from the code. `make docs` runs them."""
