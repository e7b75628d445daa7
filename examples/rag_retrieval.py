"""Retrieve the context of an LLM prompt. An optional argument names a pretrained encoder."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from sample import ARTICLES

from sktext import Analyzer, BM25Ranker, CosineRanker, FusionRanker, SIFEmbedder, load, save

ids, texts = list(ARTICLES), list(ARTICLES.values())
metadata = {"text": texts, "language": ["en" if id_.isascii() else "zh" for id_ in ids]}

encoder = sys.argv[1] if len(sys.argv) > 1 else SIFEmbedder()  # SIF needs no download
keywords = BM25Ranker(analyzer=Analyzer(stop_words="english+chinese", stemmer="english"))
ranker = FusionRanker([("keywords", keywords), ("dense", CosineRanker(encoder))], method="score")
ranker.fit(texts, ids=ids, metadata=metadata)

# Replace one article, delete another, and reload the index as a server would.
revised = "Refunds reach your card two working days after the returned item arrives."
ranker.upsert([revised], ids=["refunds"], metadata={"text": [revised], "language": ["en"]})
ranker.remove(["payment"])
with TemporaryDirectory() as directory:
    save(ranker, Path(directory, "index.sktext"))
    ranker = load(Path(directory, "index.sktext"))

for question, language in ("When is the refund on my card?", "en"), ("多久收到退款？", "zh"):
    ranking = ranker.search(question, k=2, where={"language": language})
    print("Answer from these passages, and cite their ids.")
    for id_, text in zip(ranking.ids, ranking.metadata["text"], strict=True):
        print(f"[{id_}] {text}")
    print(f"Question: {question}\n")
