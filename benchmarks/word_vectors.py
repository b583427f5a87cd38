"""Renews the default model's vectors of the built-in word list, which spare its users a minute of embedding."""

import numpy as np

from pliant._encoders.encoder import Encoder
from pliant._encoders.registry import DEFAULT_MODEL
from pliant._search.concepts.word_list import STORED, all_texts

if __name__ == "__main__":
    encoder, texts = Encoder.for_model(DEFAULT_MODEL), all_texts()
    vectors = encoder.embed_texts(texts).astype(np.float16)
    np.savez_compressed(
        str(STORED), texts=texts, vectors=vectors, witness=np.reshape(encoder.card.fingerprint, (2, -1))
    )
