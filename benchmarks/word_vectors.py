"""Renews the default model's vectors of the built-in word list, which spare its users a minute of embedding."""

import numpy as np

from pliant._encoders.encoder import Encoder
from pliant._encoders.registry import DEFAULT_MODEL
from pliant._search.concepts.word_list import SHIPPED_VECTORS, all_texts

if __name__ == "__main__":
    encoder = Encoder.for_model(DEFAULT_MODEL)
    texts = all_texts()
    vectors = encoder.embed_texts(texts).astype(np.float16)
    fingerprint = np.reshape(encoder.card.fingerprint, (2, -1))
    np.savez_compressed(str(SHIPPED_VECTORS), texts=texts, vectors=vectors, witness=fingerprint)
