"""What the fast mode and the second model do to results on the suite. The first run embeds for about an hour."""

import numpy as np

import pliant
from benchmarks.common import row_cosines, show
from benchmarks.suite_sets import SuiteSet, mean_over_kinds, read_suite
from benchmarks.suite_trials import TRAINING_RATIO, run_method
from pliant._encoders.encoder import Encoder
from pliant._encoders.registry import DEFAULT_MODEL

METHODS = ("arithmetic", "lexicon", "vocabulary", "composer")
VARIANTS = {  # each a model, and whether it runs in fast mode
    "SigLIP": (DEFAULT_MODEL, False),
    "SigLIP, fast": (DEFAULT_MODEL, True),
    "SigLIP 2": ("siglip2-b16", False),
}


def measure(source: SuiteSet) -> dict[str, float]:
    """Return one set's figures in percent. An image is labelled rightly if all of its factors are."""
    context = source.context()
    figures = {}
    for method in METHODS:
        if results := list(run_method(source, context, method)):
            queries = [result.query for result in results]
            figures[f"mAP, `{method}`"] = mean_over_kinds(queries, [result.precision for result in results])
    if (vocabulary := source.vocabulary) is None:
        return figures

    truth = np.array([[row[factor] for factor in vocabulary.factors] for row in source.labels])
    classifier = context.vocabulary_classifier(vocabulary)
    probabilities = classifier.probabilities(source.vectors)
    by_factor = zip(vocabulary.words, classifier.rows, strict=True)
    guesses = np.transpose([np.array(words)[probabilities[rows].argmax(axis=0)] for words, rows in by_factor])
    figures["Labelled by a vocabulary"] = 100 * float((guesses == truth).all(axis=1).mean())

    is_training = np.arange(len(truth)) % TRAINING_RATIO == 0
    composer = pliant.Composer().fit(source.vectors[is_training], truth[is_training])
    guesses = np.array(composer.predict(source.vectors[~is_training]))
    figures["Labelled by a composer"] = 100 * float((guesses == truth[~is_training]).all(axis=1).mean())
    return figures


def main() -> None:
    suites = {}
    for variant, (model, fast) in VARIANTS.items():
        encoder = Encoder.for_model(model, fast=fast)
        encoder.load()
        suites[variant] = read_suite(encoder)
    figures = {variant: [measure(source) for source in sets] for variant, sets in suites.items()}

    rows = []
    for name in dict.fromkeys(name for own in figures["SigLIP"] for name in own):
        for variant, by_set in figures.items():
            cells = [f"{own[name]:.1f}" if name in own else "" for own in by_set]
            rows.append([name, variant, *cells, f"{np.mean([own[name] for own in by_set if name in own]):.1f}"])
    show("The suite, in percent", ["Measure", "Model", *(source.name for source in suites["SigLIP"]), "Mean"], rows)

    pairs = zip(suites["SigLIP"], suites["SigLIP, fast"], strict=True)
    cosines = np.concatenate([row_cosines(exact.vectors, fast.vectors) for exact, fast in pairs])
    print(f"\nThe fast vectors' cosine with the exact ones: mean {cosines.mean():.3f}, least {cosines.min():.3f}.")


if __name__ == "__main__":
    main()
