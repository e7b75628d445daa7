"""Migrations of the version 1 records of the `vectors` classes."""

import numpy as np

from ...utils.records import Fields, Migration, Record

_SKIPPED_TOKEN, _UNKNOWN_TOKEN = -1, -2


def _migrate_vectors(fields: Fields) -> Record:
    model, tokenizer, fasttext = fields["_subwords"], None, None
    if model is not None and model.name == "FastTextBuckets":
        fasttext = model.fields
    elif model is not None:
        rows = np.where(model.fields["_is_dropped"], _SKIPPED_TOKEN, model.fields["_rows"])
        rows[np.arange(len(rows)) == model.fields["_unknown"]] = _UNKNOWN_TOKEN
        tokenizer = {"definition": model.fields["definition"], "token_rows": rows}
        tokenizer["restores_sigma"] = False
    migrated = {
        "words": fields["words"],
        "aliases": fields["_aliases"],
        "alias_rows": fields["_alias_rows"],
        "normalizer": {"normalize": True, "lowercase": True, "strip_accents": None},
        "matrix": fields["matrix"],
        "median_norm": fields["_typical_length"],
        "ngram_column": fields["_spelling_column"],
    }
    return Record("WordVectors", migrated | {"tokenizer": tokenizer, "fasttext": fasttext})


MIGRATIONS: dict[str, Migration] = {
    "WordVectors": _migrate_vectors,
    "WordWeights": lambda fields: Record("WordWeights", fields),
}
