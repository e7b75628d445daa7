"""The BM25 estimator."""

from collections.abc import Hashable, Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from sklearn.utils import Tags

from ...index.bm25 import BM25Index, BM25Parameters, PostingsSegment, WeightedQueries
from ...index.documents import DocumentTable
from ...index.feedback import Feedback
from ...index.scores import SparseScores
from ...index.segments import SegmentList
from ...text.analyzer import Analyzer, as_analyzer
from ...text.corpus import Corpus, as_corpus
from ...text.counts import TermVectors
from ...text.rows import as_rows, get_table_columns, is_missing
from ...utils.arrays import CSRArrays
from ...utils.parallel import map_blocks
from ...utils.records import Fields, require, require_type
from ...utils.snapshot import copy_snapshot, reads_snapshot
from ...utils.validation import check_boolean, check_number, check_option
from ...weighting import BM25Formula
from ..base import BaseRanker, StoredRankerMixin
from ..graph import GRAPH_DISTANCES
from ..inputs import check_same_length
from ..operators import ConstrainedQueries
from ..results import Explanation
from .highlight import Highlight, highlight_query
from .schema import SUBWORD_FIELD_WEIGHT, IndexSchema
from .syntax import ParsedQuery, add_terms, encode_clauses, parse_query, resolve_items
from .tokens import uses_subwords

_BASE_METHODS = BaseRanker.fit, BaseRanker.transform


class BM25Ranker(StoredRankerMixin, BaseRanker):
    """Rank documents by BM25. Search is exact, with dynamic pruning.

    By default a document's score is the sum, over the query's terms, of::

        log((N + 1) / (df + 0.5)) * (k1 + 1) * tf / (tf + k1 * (1 - b + b * length / mean_length))

    The input is texts, a `Corpus`, a table of `fields`, or counts from an earlier Pipeline step.

    Parameters
    ----------
    k1 : float, default=1.5
        Term frequency saturation. 0 ignores term frequencies.
    b : float from 0 to 1, or a mapping of field to float, default=0.75
        The strength of document length normalization.
    variant : {"okapi", "bm25l", "bm25+"}, default="okapi"
        The last two add `delta` for each term that is present, which favors long documents.
    delta : float, default=None
        None is 0.5 for BM25L and 1 for BM25+.
    idf : {"auto", "smooth", "plus", "atire", "robertson", "floor", "epsilon"}, default="auto"
        "auto" is "plus" for BM25+, else "smooth"; both are always positive. Robertson's is negative
        for a term in over half the documents; "floor" raises it to 0, "epsilon" to `epsilon`.
    epsilon : float, default=0.01
        The minimum idf under ``idf="epsilon"``.
    k3 : float, default=None
        Query term frequency saturation. None is linear, and 0 ignores repeats.
    fields : mapping of column to weight, or list of columns, default=None
        Index these columns of a table by BM25F. A field of weight 0 is not indexed.
    feedback_docs : int, default=0
        Expand each query with terms from this many of its top documents (RM3). 0 disables it.
    feedback_terms : int, default=10
        The number of expansion terms.
    feedback_weight : float from 0 to 1, default=0.5
        The total weight of the expansion terms.
    feedback_max_df : float, default=0.1
        Skip terms in more than this fraction of the documents and more than `feedback_docs`.
    positions : bool, default=False
        Index the position of each token, so that queries can contain phrases.
    query_syntax : {"plain", "simple"}, default="plain"
        "simple" reads ``"a phrase"``, ``+required``, ``-excluded``, ``prefix*`` and ``fuzzy~`` in
        query strings. Malformed syntax is read as plain text.
    analyzer : Analyzer or callable, default=None
        None is the analyzer of a Corpus, or else ``Analyzer()``.
    n_neighbors : int, default=5
        The number of neighbors in the graph that `transform` returns.
    graph_distance : {"relative", "inverse"}, default="relative"
        The distance in that graph: ``s / score - 1``, where ``s`` is the score that the query gives
        its own text, or ``1 / score``.
    n_jobs : int, default=None
        Number of threads.
    verbose : int, default=0
        Show progress bars.

    Attributes
    ----------
    n_documents_ : int
    ids_ : ndarray of shape (n_documents,)
    analyzer_ : Analyzer or None
        The analyzer in use; None when fitted on counts.

    See Also
    --------
    BM25Vectorizer : BM25 weights as sparse features.

    References
    ----------
    Robertson and Zaragoza (2009). The Probabilistic Relevance Framework: BM25 and Beyond.

    Examples
    --------
    >>> ranker = BM25Ranker().fit(["猫在睡觉", "狗在跑步", "Dogs run"])
    >>> ranker.search("跑步的狗").indices.tolist()
    [1]
    """

    no_match_score = 0.0
    _reads_text_lists = False
    _missing_parameters = {"graph_distance": "inverse"}  # noqa: RUF012
    _index: BM25Index
    _schema: IndexSchema

    def __init__(
        self,
        *,
        k1: float = 1.5,
        b: float | Mapping[Hashable, float] = 0.75,
        variant: str = "okapi",
        delta: float | None = None,
        idf: str = "auto",
        epsilon: float = 0.01,
        k3: float | None = None,
        fields: Mapping[Hashable, float] | Sequence[Hashable] | None = None,
        feedback_docs: int = 0,
        feedback_terms: int = 10,
        feedback_weight: float = 0.5,
        feedback_max_df: float = 0.1,
        positions: bool = False,
        query_syntax: str = "plain",
        analyzer: Any = None,
        n_neighbors: int = 5,
        graph_distance: str = "relative",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.k1 = k1
        self.b = b
        self.variant = variant
        self.delta = delta
        self.idf = idf
        self.epsilon = epsilon
        self.k3 = k3
        self.fields = fields
        self.feedback_docs = feedback_docs
        self.feedback_terms = feedback_terms
        self.feedback_weight = feedback_weight
        self.feedback_max_df = feedback_max_df
        self.positions = positions
        self.query_syntax = query_syntax
        self.analyzer = analyzer
        self.n_neighbors = n_neighbors
        self.graph_distance = graph_distance
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def analyzer_(self) -> Analyzer | None:
        self._get_documents()
        return self._schema.analyzer

    @reads_snapshot
    def highlight(self, query: str, text: str | None) -> Highlight:
        """Locate the matches of a query in a text, which need not be in the index.

        Stems, synonyms and subwords match as in `search`. With `positions`, the words of a phrase
        match only together. Excluded words and the terms that feedback adds do not match.

        Parameters
        ----------
        query : str
        text : str or None
            None is an empty text.

        Returns
        -------
        highlight : Highlight
        """
        self._get_documents()
        text = "" if is_missing(text) else text
        if not isinstance(query, str) or not isinstance(text, str):
            raise ValueError(
                f"query and text must each be one string; got {type(query).__name__} and "
                f"{type(text).__name__}."
            )
        if not hasattr(self, "_index"):
            raise ValueError("highlight needs the analyzer of an index. Add a document first.")
        (parsed,) = self._parse_queries([query]) or [ParsedQuery(query, query, [])]
        return highlight_query(parsed, text, self._schema, self._index)

    def add_documents(self, X: Any) -> int:
        fields, parameters = self._validate_parameters()
        self._check_same_schema(fields)
        added = self._read_segments(X)
        self._set_index(self._index.segments.extend(added), parameters)
        return len(added)

    def delete_documents(self, indices: np.ndarray) -> None:
        segments, parameters = self._index.segments, self._index.impacts.parameters
        self._index = BM25Index(segments.delete(indices), parameters)

    def build_index(self, X: Any, may_be_empty: bool = False) -> int:
        fields, parameters = self._validate_parameters()
        self._schema = self._infer_schema(X, fields)
        self._set_index(self._read_segments(X, may_be_empty), parameters)
        if not may_be_empty and not self._index.n_tokens:
            raise ValueError(
                "Cannot fit on an empty vocabulary: no document in X has a term. Check that X is "
                "the text column, and the analyzer's stop_words."
            )
        return len(self._index)

    def encode_queries(self, X: Any) -> WeightedQueries:
        schema, index, feedback, constraints = self._schema, self._index, self._feedback, None
        if (parsed := self._parse_queries(X)) is not None:
            X = [query.scored for query in parsed]
        queries = schema.read_queries(X, self._k3, self.n_jobs)
        if parsed and any(query.items for query in parsed):
            clauses, weights = resolve_items(parsed, schema, index)
            queries, constraints = add_terms(queries, weights), encode_clauses(clauses)

        def expand_block(start: int, stop: int) -> TermVectors:
            block = queries.take(rows := np.arange(start, stop))
            weighted = index.weight_queries(block, constraints and constraints.take(rows))
            hits = index.search(weighted, min(feedback.n_documents, len(index) + 1))
            return feedback.expand(block, hits, index)

        if feedback.n_documents and len(queries):
            block_size = 2**14 // feedback.n_documents + 1
            queries = TermVectors.concatenate(
                map_blocks(expand_block, len(queries), block_size, self.n_jobs)
            )
        return index.weight_queries(queries, constraints)

    def search_top_k(
        self, queries: WeightedQueries, k: int, mask: np.ndarray | None
    ) -> SparseScores:
        return self._index.search(queries, k, mask, self.n_jobs, self.verbose)

    def score_documents(self, queries: WeightedQueries) -> np.ndarray:
        return self._index.score_all(queries, self.n_jobs, self.verbose)

    def score_candidates(self, queries: WeightedQueries, candidates: CSRArrays) -> np.ndarray:
        return self._index.score_candidates(queries, candidates)

    def compute_score_bounds(self, queries: WeightedQueries) -> np.ndarray:
        return self._index.compute_score_bounds(queries)

    def score_text_pairs(self, texts1: Any, texts2: Any) -> np.ndarray:
        """Implement `score_pairs`. A term that the index lacks has a document frequency of 1."""
        return self._score_texts(self.encode_queries(texts1), texts2)

    def explain_document(self, query: WeightedQueries, index: int) -> Explanation:
        """Implement `explain`, with a row for each matching term."""
        term_ids, contributions, term_frequencies = self._index.get_term_contributions(query, index)
        document_frequencies = query.document_frequencies[term_ids]
        columns = {
            "term": np.array(query.terms.tolist(term_ids), dtype=object),
            "tf": term_frequencies,
            "df": document_frequencies,
            "idf": self._index.compute_idf(document_frequencies),
            "contribution": contributions,
        }
        return Explanation(_sum_sequentially(contributions), columns)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _validate_parameters(self) -> tuple[tuple | None, BM25Parameters]:
        """Set the query options, and return the fields to index and the scoring parameters."""
        check_option("graph_distance", self.graph_distance, GRAPH_DISTANCES)
        formula = BM25Formula.from_parameters(
            self.variant, self.k1, self.delta, self.idf, self.epsilon
        )
        weights = _check_fields(self.fields)
        field_b = self.b if isinstance(self.b, Mapping) else dict.fromkeys(weights, self.b)
        if field_b.keys() != weights.keys():
            raise ValueError(
                f"b must have the same keys as fields. Got b={self.b!r} and fields={self.fields!r}."
            )
        fields = tuple(field for field, weight in weights.items() if weight > 0)
        parameters = BM25Parameters(
            formula,
            tuple(weights[field] for field in fields),
            tuple(check_number("b", field_b[field], 0, 1) for field in fields),
        )
        check_boolean("positions", self.positions)
        check_option("query_syntax", self.query_syntax, ("plain", "simple"))
        self._query_syntax = self.query_syntax
        self._k3 = None if self.k3 is None else check_number("k3", self.k3)
        self._feedback = Feedback.from_parameters(
            self.feedback_docs, self.feedback_terms, self.feedback_weight, self.feedback_max_df
        )
        return None if self.fields is None else fields, parameters

    def _set_index(self, segments: SegmentList, parameters: BM25Parameters) -> None:
        if uses_subwords(self._schema.analyzer):
            parameters = parameters.add_subword_fields(SUBWORD_FIELD_WEIGHT)
        self._index = BM25Index(segments, parameters)

    def _check_same_schema(self, fields: tuple | None) -> None:
        fitted = self._schema.analyzer
        if fields != self._schema.fields:
            name = "fields"
        elif self.positions != self._schema.has_positions:
            name = "positions"
        elif self.analyzer is not None and (
            fitted is None or as_analyzer(self.analyzer).config != fitted.config
        ):
            name = "analyzer"
        else:
            return
        raise ValueError(
            f"{name} has changed since fit, and cannot be applied to the indexed documents. "
            "Restore its value, or call fit on all documents."
        )

    def _score_texts(self, queries: WeightedQueries, texts: Any) -> np.ndarray:
        documents, _ = self._schema.read_documents(texts, self.n_jobs, self.verbose)
        check_same_length(len(queries), len(documents))
        return self._index.score_external(queries, documents)

    def _parses_queries(self) -> bool:
        return self._query_syntax != "plain"

    def _list_constrained_queries(self, queries: WeightedQueries) -> list[ConstrainedQueries]:
        return [ConstrainedQueries(self, queries)] if len(queries.constraints.indices) else []

    def _parse_queries(self, X: Any) -> list[ParsedQuery] | None:
        """Return None if the syntax is plain, or `X` has no strings to parse."""
        schema = self._schema
        if self._query_syntax == "plain" or schema.analyzer is None:
            return None
        if isinstance(X, Corpus) or schema.is_table(X):
            return None
        return list(map(parse_query, as_rows(X)))

    def _infer_schema(self, X: Any, fields: tuple | None) -> IndexSchema:
        return IndexSchema.infer(X, self.analyzer, fields, bool(self.positions))

    def _read_segments(self, X: Any, may_be_empty: bool = True) -> SegmentList:
        read = self._schema.read_documents
        postings, stem_tables = read(X, self.n_jobs, self.verbose, may_be_empty)
        self._schema = self._schema.add_stem_tables(stem_tables)
        return SegmentList([PostingsSegment(postings)])

    def _build(self, X: Any, ids: Any, is_batch: bool) -> tuple[int, Any]:
        return self.build_index(X, may_be_empty=True) if is_batch else self.build_index(X), ids

    def _compute_self_scores(self, X: Any) -> np.ndarray:
        X, fields = self._materialize_queries(X), self._schema.fields
        is_plain = fields is None or get_table_columns(X) is not None
        return self.score_text_pairs(X, X if is_plain else dict.fromkeys(fields or (), X))

    def _materialize_queries(self, X: Any) -> Any:
        analyzer, fields, _, has_positions = self._schema
        needs_texts = fields or has_positions or self._parses_queries()
        if analyzer is None or needs_texts or type(self) is not BM25Ranker:
            return super()._materialize_queries(X)
        return as_corpus(X, analyzer, self.n_jobs)

    def _materialize(self, X: Any) -> Any:
        is_overridden = (type(self).fit, type(self).transform) != _BASE_METHODS
        if is_overridden or self.positions or self.query_syntax != "plain":
            return super()._materialize(X)  # these need the texts
        fields, _ = copy_snapshot(self)._validate_parameters()
        tokenized = self._infer_schema(X, fields).tokenize_documents(X, self.n_jobs, self.verbose)
        return {**X, **tokenized} if isinstance(X, Mapping) else tokenized

    def _compact(self) -> tuple[BM25Index, IndexSchema]:
        """Return the index and the schema without the terms and words of deleted documents."""
        index, schema = self._index, self._schema
        if self._documents.history.n_added == len(index):
            return index, schema
        index = BM25Index(index.segments.compact(), index.impacts.parameters)
        if schema.analyzer is None:
            return index, schema
        config = schema.analyzer.config.select_stems(lambda terms: index.find_terms(terms)[1] > 0)
        return index, schema._replace(analyzer=schema.analyzer.with_config(config))

    @reads_snapshot
    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if self._is_built():
            state["_index"], state["_schema"] = self._compact()
        return state

    def _get_fitted_fields(self) -> Fields | None:
        if not self.__sklearn_is_fitted__():
            return None
        index, schema = self._compact()
        formula, field_weights, field_b = index.impacts.parameters
        return {
            "documents": self._documents,
            "segments": [segment.to_fields() for segment in index.segments.segments],
            "schema": schema._asdict(),
            "formula": formula._asdict(),
            "field_weights": field_weights,
            "field_b": field_b,
            "k3": self._k3,
            "query_syntax": self._query_syntax,
            "feedback": self._feedback._asdict(),
        }

    def _set_fitted_fields(self, fields: Fields) -> None:
        weights, field_b = fields["field_weights"], fields["field_b"]
        segments = [PostingsSegment.from_fields(each, len(weights)) for each in fields["segments"]]
        parameters = BM25Parameters(BM25Formula(**fields["formula"]), weights, field_b)
        self._index = BM25Index(SegmentList(segments), parameters)
        schema = self._schema = IndexSchema(**fields["schema"])
        n_fields = len(schema.fields or [None]) * (1 + uses_subwords(schema.analyzer))
        require(len(weights) == len(field_b) == n_fields)
        require(*(each.block.lists.has_positions == schema.has_positions for each in segments))
        self._k3, self._feedback = fields["k3"], Feedback(**fields["feedback"])
        self._query_syntax = fields["query_syntax"]
        self._documents = require_type(fields["documents"], DocumentTable)
        require(len(self._documents) == len(self._index))


def _sum_sequentially(parts: np.ndarray) -> float:
    """Sum in the kernels' order, so that all methods return bit-identical scores."""
    return reduce(add, parts.tolist(), 0.0)


def _check_fields(fields: Any) -> dict[Hashable, float]:
    if fields is None:
        return {None: 1.0}
    if isinstance(fields, list | tuple):
        fields = dict.fromkeys(fields, 1.0)
    if not isinstance(fields, Mapping):
        raise ValueError(f"fields must map columns to weights, as {{'title': 2}}; got {fields!r}.")
    weights = {name: check_number(f"The weight of {name!r}", w) for name, w in fields.items()}
    if not any(weights.values()):
        raise ValueError(f"fields={fields!r} must have at least one positive weight.")
    return weights
