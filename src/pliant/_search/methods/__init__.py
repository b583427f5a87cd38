"""The search methods: one file each, and the registry that lists them."""
