"""Migrations of the version 1 records of `BM25Ranker`."""

import numpy as np

from ...utils.records import Fields, Migration, Record, migrate_estimator


def _migrate_ranker(fields: Fields) -> Record:
    if "_scorer" not in fields:
        return migrate_estimator("BM25Ranker", fields, None)
    model, rules = fields["_scorer"].fields["model"].fields, fields["_query_rules"].fields
    segments = [segment.fields for segment in fields["_documents"].fields["segments"]]
    fitted = {
        "documents": _migrate_documents(segments, fields["_n_added"], fields["_has_own_ids"]),
        "segments": [{"postings": s["postings"], "live_mask": s["alive"]} for s in segments],
        "schema": fields["_source"].fields,
        "formula": model["formula"].fields,
        "field_weights": model["field_weights"],
        "field_b": model["field_b"],
        "query_syntax": "plain",
        "k3": rules["k3"],
        "feedback": rules["feedback"].fields,
    }
    return migrate_estimator("BM25Ranker", fields, fitted)


def _migrate_documents(segments: list[Fields], n_added: int, has_explicit_ids: bool) -> Record:
    ids = [segment["ids"].fields["values"] for segment in segments]
    is_sequential = all(part.dtype.kind == "i" for part in ids)
    if is_sequential:
        is_sequential = bool((np.diff(np.concatenate([[-1], *ids, [n_added]])) > 0).all())
    history = {
        "n_added": n_added,
        "has_explicit_ids": has_explicit_ids,
        "has_sequential_ids": is_sequential,
        "max_stale_size": 2**62,  # the order of the updates was not stored
    }
    blocks = [{"ids": part, "live_mask": s["alive"]} for part, s in zip(ids, segments, strict=True)]
    return Record("DocumentTable", {"segments": blocks, **history})


def _migrate_postings(fields: Fields) -> Record:
    names = {"offsets": "term_offsets", "entries": "postings", "lengths": "document_lengths"}
    names |= {"code_counts": "frequencies"}
    renamed = {new: fields[old] for old, new in names.items()}
    return Record("Postings", {"vocabulary": fields["vocabulary"], **renamed})


MIGRATIONS: dict[str, Migration] = {
    "BM25Ranker": _migrate_ranker,
    "BM25Postings": _migrate_postings,
}
