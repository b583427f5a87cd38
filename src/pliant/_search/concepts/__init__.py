"""Vocabularies, the built-in word list, classifiers, and statistics of a collection's embeddings."""
