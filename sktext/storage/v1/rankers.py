"""Migrations of the version 1 records of document ids, `CosineRanker` and `FusionRanker`."""

import numpy as np

from ...utils.records import Fields, Migration, Record, migrate_estimator


def _migrate_ids(fields: Fields) -> Record:
    ids = fields["values"]
    is_default = ids.dtype.kind == "i" and np.array_equal(ids, np.arange(len(ids)))
    history = {
        "n_added": len(ids),
        "has_explicit_ids": not is_default,
        "has_sequential_ids": is_default,
    }
    return Record("DocumentTable", {"segments": [{"ids": ids, "live_mask": None}], **history})


def _migrate_cosine_ranker(fields: Fields) -> Record:
    if "_index" not in fields:
        return migrate_estimator("CosineRanker", fields, None)
    index = fields["_index"].fields
    if "postings" in index:
        postings = index["postings"].fields
        index = {
            "n_documents": index["shape"][0],
            "feature_offsets": postings["offsets"],
            "document_indices": postings["indices"],
            "values": postings["data"],
            "hashed_columns": np.empty(0, np.int64),
        }
    fitted = {
        "documents": fields["_documents"],
        "transformer": fields["transformer_"],
        "n_features": fields["_index"].fields["shape"][1],
        "query_transformer": fields["transformer_"],
        "counts_unseen_terms": False,
        "segments": [index | {"recall": 1.0, "live_mask": None}],
    }
    return migrate_estimator("CosineRanker", fields, fitted)


def _migrate_fusion_ranker(fields: Fields) -> Record:
    if "rankers_" not in fields:
        return migrate_estimator("FusionRanker", fields, None)
    fitted = {name: fields[f"_{name}"] for name in ("weights", "method", "rrf_k", "depth")}
    if (documents := fields["_documents"]).name == "BM25Index":  # of a fresh fit
        documents = documents.fields["segments"][0].fields["ids"]
    fitted |= {"rankers": fields["rankers_"], "documents": documents}
    fitted["columns"] = [None] * len(fields["rankers_"])
    fitted["method"] = "minmax" if fitted["method"] == "score" else fitted["method"]
    return migrate_estimator("FusionRanker", fields, fitted)


MIGRATIONS: dict[str, Migration] = {
    "DocumentIds": _migrate_ids,
    "CosineRanker": _migrate_cosine_ranker,
    "FusionRanker": _migrate_fusion_ranker,
}
