"""The mathematics of composition. Arrays in, arrays out: no embedding models and no I/O.

Numbers of equations, sections and appendices refer to the PDE paper, "Probabilistic decomposable embeddings".

- `design`, `training`, `settings` and `splits` describe what a method is fitted on.
- `model` is the interface of a fitted method, and `methods` is the registry.
- `ideal_words` holds the paper's six methods. They rest on `sphere`, `gaussians` and the three `fusion` modules,
  and `analysis` inspects their covariances.
- `joint` is the default method, and `term_weights` calibrates it. `plain_prompts` is the baseline.
- `ranking` and `metrics` classify images with any fitted method and measure the result.
"""
