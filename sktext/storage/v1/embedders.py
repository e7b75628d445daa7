"""Migrations of the version 1 records of the `embedders` classes."""

from functools import partial

from ...utils.records import Fields, Migration, Record, migrate_estimator

_CONFIG_PARAMETERS = ("vectors", "a", "length", "n_components")


def _migrate_embedder(name: str, fields: Fields) -> Record:
    if "counts_" not in fields:
        return migrate_estimator(name, fields, None)
    moments, whitening = fields["_moments"], fields.get("_whitening")
    # Version 1 kept the attributes of earlier fits, and parameters could change after `fit`.
    fitted = {key[:-1]: value for key, value in fields.items() if key.endswith("_")}
    config = {key: fields[key] for key in _CONFIG_PARAMETERS if key in fields}
    config |= {key[1:]: fields[key] for key in ("_oov", "_normalize", "_scaling") if key in fields}
    if name == "SIFEmbedder":
        config["whiten"] = whitening is not None and (fields["whiten"] or True)
        if whitening is not None:
            fitted |= {"whitening": whitening, "mean": fields["_mean"]}
    elif name == "PowerMeanEmbedder":
        config |= {"powers": fields["_powers"], "standardize": moments is not None}
        if moments is None:
            fitted = {key: value for key, value in fitted.items() if key not in ("mean", "scale")}
    fitted |= {"config": config, "moments": moments and moments.fields}
    return migrate_estimator(name, fields, fitted)


MIGRATIONS: dict[str, Migration] = {
    name: partial(_migrate_embedder, name)
    for name in ("MeanEmbedder", "SIFEmbedder", "USIFEmbedder", "PowerMeanEmbedder")
}
