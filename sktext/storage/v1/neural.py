"""Migrations of the version 1 records of `QuickThoughtEmbedder` and `SkipThoughtEmbedder`."""

from functools import partial

from ...utils.records import Fields, Migration, Record, migrate_estimator


def _migrate_embedder(class_name: str, fields: Fields) -> Record:
    if "model_" not in fields:
        return migrate_estimator(class_name, fields, None)
    model = dict(fields["model_"].fields)
    model |= {"architecture": model["architecture"].fields, "second_moments": model.pop("squares")}
    names = ("analyzer", "coverage", "loss_curve", "validation_loss_curve")
    fitted = {name: fields[f"{name}_"] for name in names}
    fitted |= {"model": model, "lists_are_tokens": fields["_lists_are_tokens"]}
    return migrate_estimator(class_name, fields, fitted)


MIGRATIONS: dict[str, Migration] = {
    name: partial(_migrate_embedder, name)
    for name in ("QuickThoughtEmbedder", "SkipThoughtEmbedder")
}
