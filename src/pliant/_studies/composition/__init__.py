"""Every table and figure of the paper "Probabilistic decomposable embeddings".

`study.composition_study` runs them all, on a `bench.Bench` for each collection. The other modules build the sections
of its report. Numbers of tables, figures and appendices refer to the paper.
"""
