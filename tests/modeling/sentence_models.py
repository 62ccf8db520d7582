"""Tiny models that sentence-transformers itself has saved, and the vectors that it gives."""

import json

from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from tests.helpers import read_json

TEXTS = ["The Shop opens at nine.", "房间很干净, and the staff were kind to us.", "", "the shop opens late " * 150]


def save_sentence_model(backbone, folder, pooling="mean", layers=(), max_seq_length=100, **settings):
    transformer = modules.Transformer(backbone, max_seq_length=max_seq_length)
    pooler = modules.Pooling(transformer.get_embedding_dimension(), pooling)
    model = SentenceTransformer(modules=[transformer, pooler, *layers], device="cpu", **settings)
    model.save(str(folder), create_model_card=False)
    return folder


def library_vectors(folder, texts, given_prompt=None, **options):
    return SentenceTransformer(str(folder), device="cpu").encode(list(texts), prompt=given_prompt, **options)


def edit_json(path, changes):
    path.write_text(json.dumps(read_json(path) | changes))
