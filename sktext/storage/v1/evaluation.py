"""Migrations of the version 1 records of `Retrieval`, `PairSimilarity` and `LearnedSimilarity`."""

from functools import partial

from ...utils.records import Fields, Migration, Record, migrate_estimator


def _migrate(name: str, new_fields: Fields, fields: Fields) -> Record:
    fitted = {key.removesuffix("_"): value for key, value in fields.items() if key.endswith("_")}
    return migrate_estimator(name, fields, fitted | new_fields if fitted else None)


MIGRATIONS: dict[str, Migration] = {
    "Retrieval": partial(_migrate, "Retrieval", {"n_extra_hits": 0}),
    "PairSimilarity": partial(_migrate, "PairSimilarity", {"counts_unseen_terms": False}),
    "LearnedSimilarity": partial(_migrate, "LearnedSimilarity", {"counts_unseen_terms": False}),
}
