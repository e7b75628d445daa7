"""Migrations of the version 1 records of the vectorizers."""

from functools import partial

from ...utils.records import Fields, Migration, Record, migrate_estimator
from .text import warn_stemmer_drift


def _migrate_vectorizer(name: str, fields: Fields) -> Record:
    if "_features" not in fields:
        return migrate_estimator(name, fields, None)
    reader, features = fields["_reader"].fields, fields["_features"].fields
    weighting = fields["_weighting"] and fields["_weighting"].fields
    if name == "BM25Vectorizer":
        weighting = weighting | {"formula": weighting["formula"].fields}
    warn_stemmer_drift(
        reader["analyzer"], [part.fields["vocabulary"] for part in features["parts"]]
    )
    fitted = {
        "analyzer": reader["analyzer"],
        "ngram_type": reader["unit"],
        "min_n": reader["low"],
        "max_n": reader["high"],
        "vocabulary": {
            "statistics": features["parts"],
            "pruning": features["limits"] and features["limits"].fields,
            "is_fixed": features["is_fixed"],
            "is_pruned": features["is_pruned"],
        },
        "weighting": weighting,
        "assigned_idf": fields.get("_given_idf"),
        "changed_parameters": [],
    }
    return migrate_estimator(name, fields, fitted)


MIGRATIONS: dict[str, Migration] = {
    name: partial(_migrate_vectorizer, name)
    for name in ("BowVectorizer", "TfidfVectorizer", "BM25Vectorizer")
}
