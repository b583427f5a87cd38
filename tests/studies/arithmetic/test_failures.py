"""Telling the kinds of failure apart."""

import numpy as np

from pliant._studies.arithmetic.failures import Taxonomy
from pliant._studies.arithmetic.probe_tables import Probe


def test_the_taxonomy_tests_in_order():
    probe = Probe(reference=0, subtract="", add="", target=1, difficulty="")
    text_cosines = np.eye(5)
    image_cosines = np.eye(5)
    text_cosines[2, probe.target] = 0.9
    image_cosines[2, probe.target] = 0.9
    image_cosines[3, probe.reference] = 0.9
    taxonomy = Taxonomy(text_cosines, image_cosines, semantic_threshold=0.5, visual_threshold=0.5)

    assert taxonomy.kind(probe, returned_class=0) == "no effect"
    assert taxonomy.kind(probe, returned_class=2) == "entanglement"
    assert taxonomy.kind(probe, returned_class=3) == "structural confusion"
    assert taxonomy.kind(probe, returned_class=4) == "other"
