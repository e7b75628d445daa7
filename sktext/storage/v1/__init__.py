"""Format version 1, which stored private attributes. Only this package uses their names.

A migration receives the fields of one record, in which nested objects are still version 1 records,
and returns a current record. Nested records that it passes on are migrated in turn.
"""

from . import bm25, embedders, evaluation, neural, rankers, text, vectorizers, vectors, wmd

MIGRATIONS = {
    name: migration
    for module in (text, vectorizers, vectors, embedders, neural, bm25, rankers, wmd, evaluation)
    for name, migration in module.MIGRATIONS.items()
}
