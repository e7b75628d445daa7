"""Distillation.

The teacher is `all-MiniLM-L6-v2` on one CPU thread, and the training texts are STS-B's training
sentences. model2vec and its Rust implementation run on the teacher's token embeddings, without
bigrams. Repeated calls reuse sktext's cache of subwords. This section requires the extra `distill`,
and model2vec 0.13 or later.
"""

from collections.abc import Iterator
from functools import partial

from model2vec import StaticModel
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer

from sktext import DistilledEmbedder

from ..datasets import HUB_MODELS, read_lines
from ..distillation_quality import load_training_texts
from ..harness import Comparison, Row, compare_timings, measure_call, scale_size
from .embedders import load_static_model, load_token_embeddings


def measure_rows() -> Iterator[Row]:
    teacher = SentenceTransformer(HUB_MODELS["en"], device="cpu")
    texts = load_training_texts("en")[: scale_size(10_000)]
    DistilledEmbedder().fit(texts[:64], teacher.encode(texts[:64])).transform(texts)  # compiles
    encoding, _ = measure_call(partial(teacher.encode, texts))
    fitting, embedder = measure_call(partial(DistilledEmbedder(teacher).fit, texts))
    transforming, _ = measure_call(partial(embedder.transform, texts))
    agreement = f"held-out cosine {embedder.agreement_:.2f}"
    for method, measurement in (("fit", fitting), ("transform", transforming)):
        job = f"`{method}`, {len(texts):,} sentences"
        yield Comparison(job, measurement, "the teacher's `encode`", encoding, agreement)

    paragraphs = read_lines("en-paragraphs.txt", 100_000)
    definition, matrix = load_token_embeddings(HUB_MODELS["en"])
    python_model = StaticModel(matrix, Tokenizer.from_str(definition), normalize=True)
    for peer_name, encode in (
        ("model2vec", partial(python_model.encode, max_length=None)),
        ("model2vec-rs", load_static_model(HUB_MODELS["en"]).encode),
    ):
        yield compare_timings(
            f"`transform`, {len(paragraphs):,} paragraphs",
            partial(embedder.transform, paragraphs),
            peer_name,
            partial(encode, paragraphs),
            agreement="different vectors",
        )
