"""From files, or vectors made elsewhere, to a collection's items."""
