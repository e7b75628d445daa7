"""Migrations of the version 1 records of `WMDSimilarity`."""

from ...utils.records import Fields, Migration, Record, migrate_estimator


def _migrate_ranker(fields: Fields) -> Record:
    if "_clouds" not in fields:
        return migrate_estimator("WMDSimilarity", fields, None)
    encoder, distributions = dict(fields["_encoding"].fields), fields["_clouds"].fields
    encoder |= {"weight_by_norm": encoder.pop("weigh_by_length"), "negation_rules": "token"}
    if encoder["negators"] is not None:
        encoder["negators"] = tuple(sorted(encoder["negators"]))
    segment = {
        "vocabulary": distributions["vocabulary"],
        "offsets": distributions["offsets"],
        "embeddings": distributions["vectors"],
        "word_ids": distributions["words"],
        "masses": distributions["mass"],
        "cost_features": distributions["tags"],
        "live_mask": None,
    }
    fitted = {name: fields[f"{name}_"] for name in ("analyzer", "vectors", "weights", "coverage")}
    fitted |= {"documents": fields["_documents"], "segments": [segment]}
    fitted |= {"encoder": encoder, "solver": fields["_transport"].fields}
    return migrate_estimator("WMDSimilarity", fields, fitted)


MIGRATIONS: dict[str, Migration] = {"WMDSimilarity": _migrate_ranker}
