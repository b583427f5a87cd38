"""Every table and figure of "Probabilistic decomposable embeddings". `study.composition_study` runs them."""
