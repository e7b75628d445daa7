"""Search as an estimator whose samples are queries."""

from functools import partial
from itertools import chain, filterfalse, repeat
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from ..index.documents import DocumentTable
from ..rankers.composition import fit_clone, is_ranker, reuse_fit, unwrap_frozen
from ..rankers.inputs import as_batch
from ..rankers.results import Hits
from ..text.corpus import Corpus
from ..text.mixins import TextInputMixin
from ..utils.cache import CANDIDATE_CACHE, CORPUS_CACHE, QUERY_CACHE, cache_texts
from ..utils.cloning import clone_with_shared
from ..utils.records import Fields, StoredEstimatorMixin, require
from ..utils.snapshot import reads_snapshot, updates_atomically
from ..utils.validation import check_fitted_attribute, check_integer, check_number, check_option
from .judgments import parse_judgments
from .metrics import ndcg

_known_ids: WeakKeyDictionary[DocumentTable, set] = WeakKeyDictionary()


class Retrieval(StoredEstimatorMixin, TextInputMixin, BaseEstimator):
    """A ranker over a fixed corpus, so that GridSearchCV can tune it on judged queries.

    Folds split the queries, and share one index of the whole corpus. Nothing is learned from the
    queries, so a search's ``best_score_`` is a tuning score: nest it for a held-out figure.

    Parameters
    ----------
    ranker : ranker, or a Pipeline that ends in one
        A ``FrozenEstimator`` keeps its own documents and ids.
    corpus : Corpus, texts, or a table of fields
        The documents. They are tokenized once for all fits, unless a function tokenizes them.
    k : int, default=10
        The number of hits for each query.
    min_score : float, default=None
        Return no hit with a lower score.
    ids : iterable, default=None
        The document ids. The default is the ids of a Corpus, or the row numbers.
    unknown_ids : {"error", "missed"}, default="error"
        Whether a relevant id that matches no document raises `ValueError` or counts as a miss.

    Attributes
    ----------
    ranker_ : ranker or Pipeline
        The fitted clone.

    See Also
    --------
    compare : Test whether one estimator is better than another.

    References
    ----------
    Järvelin and Kekäläinen (2002). Cumulated gain-based evaluation of IR techniques.
    """

    def __init__(
        self,
        ranker: Any,
        corpus: Any,
        *,
        k: int = 10,
        min_score: float | None = None,
        ids: Any = None,
        unknown_ids: str = "error",
    ) -> None:
        self.ranker = ranker
        self.corpus = corpus
        self.k = k
        self.min_score = min_score
        self.ids = ids
        self.unknown_ids = unknown_ids

    @updates_atomically
    @cache_texts(CORPUS_CACHE)
    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Index the corpus.

        Parameters
        ----------
        X : ignored
        y : list, default=None
            The judgments of each query, as in `ndcg`. Their ids are checked against the documents.

        Returns
        -------
        self : Retrieval
        """
        check_integer("k", self.k, 1)
        if self.min_score is not None:
            check_number("min_score", self.min_score, -np.inf)
        check_option("unknown_ids", self.unknown_ids, ("error", "missed"))
        if not is_ranker(self.ranker):
            raise ValueError(
                f"ranker must be a BaseRanker; got {self.ranker!r:.60}. To search with a "
                "vectorizer or an embedder, wrap it in CosineRanker."
            )
        arguments = self.ranker, self.corpus, self.ids
        self.ranker_ = reuse_fit(
            partial(_fit_ranker, *arguments), *arguments, cache=CANDIDATE_CACHE
        )
        self._n_extra_hits = 0 if y is None else _count_ignored(self._check_judgments(y))
        return self

    @reads_snapshot
    def predict(self, X: Any) -> Hits:
        """Find the top `k` documents for each query.

        Parameters
        ----------
        X : iterable of queries

        Returns
        -------
        hits : Hits
            With one more hit if the judgments in `fit` ignore a document; see `load_beir`.
        """
        check_fitted_attribute(self, "ranker_")
        return self._search(X, self._n_extra_hits)

    @reads_snapshot
    def score(self, X: Any, y: Any, *, average: bool = True) -> Any:
        """Compute nDCG at `k`.

        Parameters
        ----------
        X : iterable of queries
        y, average
            As ``y_true`` and ``average`` in `ndcg`.

        Returns
        -------
        score : float, or ndarray of shape (n_queries,) if `average` is False
        """
        check_fitted_attribute(self, "ranker_")
        judgments = self._check_judgments(y)
        return ndcg(judgments, self._search(X, _count_ignored(judgments)), average=average)

    def __sklearn_clone__(self) -> Self:
        # Copying the corpus would take longer than the fit.
        return clone_with_shared(self, ("corpus", "ids"), Retrieval)

    @cache_texts(QUERY_CACHE)
    def _search(self, X: Any, n_extra_hits: int) -> Hits:
        *transformers, ranker = _flatten_steps(self.ranker_)
        queries = as_batch(X)
        for transformer in transformers:
            queries = transformer.transform(queries)
        options = {} if self.min_score is None else {"min_score": self.min_score}
        hits = ranker.search(queries, self.k + n_extra_hits, **options)
        hits.k = self.k  # the cutoff of the metrics
        return hits

    def _check_judgments(self, y: Any) -> list[dict]:
        judgments, ranker = parse_judgments(y), _flatten_steps(self.ranker_)[-1]
        if not (unknown := _find_unknown_ids(judgments, ranker._get_documents())):
            return judgments
        relevant = {id_ for row in judgments for id_, grade in row.items() if grade > 0}
        unknown &= relevant
        if unknown and (self.unknown_ids == "error" or unknown == relevant):
            raise ValueError(
                f"{len(unknown)} of {len(relevant)} judged ids match no document id, such as "
                f"{min(unknown, key=str)!r}; the first document ids are "
                f"{ranker.ids_[:3].tolist()}. Use one type of id, as in Corpus(texts, ids=ids). "
                "If some judged documents are absent on purpose, set unknown_ids='missed'."
            )
        return judgments

    def _get_fitted_fields(self) -> Fields | None:
        if not hasattr(self, "ranker_"):
            return None
        return {"ranker": self.ranker_, "n_extra_hits": self._n_extra_hits}

    def _set_fitted_fields(self, fields: Fields) -> None:
        self.ranker_, self._n_extra_hits = fields["ranker"], fields["n_extra_hits"]
        require(is_ranker(self.ranker_), self._n_extra_hits in (0, 1))


def _fit_ranker(ranker: Any, corpus: Any, ids: Any) -> Any:
    if not isinstance(ranker, Pipeline):
        return fit_clone(ranker, corpus, ids=ids)
    if len(ranker) == 1:
        return _fit_ranker(ranker[0], corpus, ids)
    ids = corpus.ids if ids is None and isinstance(corpus, Corpus) else ids
    pipeline, (name, last_step) = clone(ranker[:-1]), ranker.steps[-1]
    fitted = _fit_ranker(last_step, pipeline.fit_transform(corpus), ids)
    return pipeline.set_params(steps=[*pipeline.steps, (name, fitted)])


def _flatten_steps(ranker: Any) -> list:
    """Return the transformers that precede the ranker, followed by the ranker."""
    if not isinstance(ranker := unwrap_frozen(ranker), Pipeline):
        return [ranker]
    return [ranker[:-1]] * (len(ranker) > 1) + _flatten_steps(ranker[-1])


def _find_unknown_ids(judgments: list[dict], documents: DocumentTable) -> set:
    """Return the judged ids of no document. The folds that share `documents` find each id once."""
    known = _known_ids.setdefault(documents, set())
    if not (ids := set(filterfalse(known.__contains__, chain.from_iterable(judgments)))):
        return ids
    array = np.fromiter(ids, object, len(ids))
    if set(map(type, ids)) == {int} and max(map(abs, ids)) < 2**63:
        array = array.astype(np.int64)  # found without a hash table of all documents
    known.update(array[documents.find_indices(array) >= 0].tolist())
    return ids - known


def _count_ignored(judgments: list[dict]) -> int:
    """Return the maximum number of ignored documents of a query."""
    ignored_ids = map(getattr, judgments, repeat("ignored_id"), repeat(None))
    return int(bool(set(ignored_ids) - {None}))
