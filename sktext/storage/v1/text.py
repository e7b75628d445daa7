"""Migrations of the version 1 records of the `text` classes."""

from itertools import pairwise

import numpy as np

from ...text.words import make_space_boundaries
from ...utils.records import Fields, Migration, Record, migrate_estimator, require_offsets
from ...utils.validation import warn

# English stems of PyStemmer 2 that PyStemmer 3 has split, and stems that only the latter returns.
_OLD_STEMS = {b"emerg", b"intern", b"interv", b"organ", b"univers"}
_NEW_STEMS = {b"emergenc", b"internal", b"internat", b"interval", b"organic", b"organiz"}
_NEW_STEMS |= {b"universal", b"universiti"}
# The options that reproduce the analysis of version 1.
_ANALYZER_OPTIONS = {
    "word_boundaries": "alphanumeric",
    "fold_variants": False,
    "script": None,
    "subwords": False,
}


def warn_stemmer_drift(analyzer: Record | None, vocabularies: list[Record]) -> None:
    """Warn if an index appears to contain the stems of PyStemmer 2. Its words were not stored."""
    if analyzer is None or analyzer.fields["stemmer"] != "english":
        return
    stems: set[bytes] = set()
    for vocabulary in vocabularies:
        text, offsets = vocabulary.fields["text"].tobytes(), vocabulary.fields["offsets"].tolist()
        stems.update(*(text[start:end].split() for start, end in pairwise(offsets)))
    if not stems.isdisjoint(_OLD_STEMS) and stems.isdisjoint(_NEW_STEMS):
        warn(
            "This file of format version 1 may have been fitted with PyStemmer 2, whose stems of "
            "words such as 'university', 'organization' and 'added' differ from the installed "
            "release's. Those words would match nothing. Fit the model again and save it."
        )


def _migrate_word_counts(fields: Fields) -> Record:
    return Record(
        "TermStatistics",
        {
            "vocabulary": fields["vocabulary"],
            "frequencies": np.column_stack((fields["documents"], fields["occurrences"])),
            "n_documents": fields["n_texts"],
            "n_tokens": fields["n_tokens"],
        },
    )


def _migrate_analyzer(fields: Fields) -> Record:
    return migrate_estimator("Analyzer", fields | _ANALYZER_OPTIONS, {"config": fields["_rules"]})


def _migrate_rules(fields: Fields) -> Record:
    return Record(
        "AnalyzerConfig", fields | _ANALYZER_OPTIONS | {"synonyms": (), "stem_tables": []}
    )


def _migrate_vocabulary(fields: Fields) -> Record:
    lengths = np.diff(fields["offsets"]).astype(np.uint64)
    return Record("Vocabulary", {"text": fields["text"], "lengths": lengths, "hash_table": None})


def _migrate_corpus(fields: Fields) -> Record:
    words, stem_table = fields["words"].fields, None
    offsets = require_offsets(words["offsets"], len(words["ids"]))
    if fields["_stems"] is not None:
        stem_table = {
            "words": words["vocabulary"],
            "stems": fields["_stems"],
            "stem_ids": fields["_stem_ids"],
            "algorithm": fields["_analyzer"].fields["stemmer"],
            "strip_accents": None,
            "version": None,
        }
    return Record(
        "Corpus",
        {
            "words": fields["words"],
            "boundaries": make_space_boundaries(offsets),
            "case_parts": None,
            "ids": fields["ids"],
            "stem_table": stem_table,
            "analyzer": fields["_analyzer"],
            "had_stop_words": fields["_had_stop_words"],
        },
    )


MIGRATIONS: dict[str, Migration] = {
    "Analyzer": _migrate_analyzer,
    "Corpus": _migrate_corpus,
    "Rules": _migrate_rules,
    "Tokens": lambda fields: Record("TokenSequences", fields),
    "Vocabulary": _migrate_vocabulary,
    "TermStatistics": lambda fields: Record("TermStatistics", fields),
    "WordCounts": _migrate_word_counts,
}
