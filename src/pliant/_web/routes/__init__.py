"""The routes of the JSON API. Each parses a request, calls the collection, and renders the answer."""
