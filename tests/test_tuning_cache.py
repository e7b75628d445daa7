"""A search gives the same results with the caches as without them, and shares its work."""

import gc
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.decomposition import TruncatedSVD
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import sktext
from sktext import (
    Analyzer,
    BM25Ranker,
    BM25Vectorizer,
    BowVectorizer,
    Corpus,
    CosineRanker,
    FusionRanker,
    PairClassifier,
    SIFEmbedder,
    TfidfVectorizer,
    WordVectors,
)
from sktext.evaluation import PairSimilarity, Retrieval
from sktext.rankers.bm25.schema import IndexSchema
from sktext.text.digests import compute_digest
from sktext.text.splitter import TextSplitter
from sktext.utils.cache import CANDIDATE_CACHE, CORPUS_CACHE, SIZE_VARIABLE, clear_caches
from sktext.vectorizers.counter import NgramCounter

WORDS = [
    "the",
    "a",
    "of",
    "cat",
    "cats",
    "dog",
    "dogs",
    "run",
    "running",
    "wi-fi",
    "getName",
    "猫",
    "睡觉",
    "图书馆",
    "大学",
    "é",
    "z",
]
STEMMING = Analyzer(stemmer="english", stop_words="english")


def make_texts(rng, n_texts, max_length=12):
    words = WORDS + [f"w{i}" for i in range(40)]
    weights = [1 / (i + 3) for i in range(len(words))]
    lengths = (rng.randrange(max_length) for _ in range(n_texts))
    return [" ".join(rng.choices(words, weights, k=length)) for length in lengths]


def make_retrieval_task(seed=0):
    rng = random.Random(seed)
    texts, ids = make_texts(rng, 40), [f"d{i}" for i in range(40)]
    judgments = [{id_: rng.randrange(1, 3) for id_ in rng.sample(ids, 9)} for _ in range(12)]
    return texts, ids, make_texts(rng, 12, 5), judgments


def get_fold_scores(estimator, grid, X, y, **options):
    search = GridSearchCV(estimator, grid, cv=3, error_score="raise", refit=False, **options)
    results = search.fit(X, y).cv_results_
    return [results[f"split{i}_test_score"].tolist() for i in range(3)]


@pytest.fixture(autouse=True)
def empty_caches(monkeypatch):
    monkeypatch.delenv(SIZE_VARIABLE, raising=False)
    clear_caches()


@pytest.fixture
def run_uncached(monkeypatch):
    def run_function(function, *arguments):
        clear_caches()
        with monkeypatch.context() as patch:
            patch.setenv(SIZE_VARIABLE, "0")
            return function(*arguments)

    return run_function


@pytest.fixture
def count_calls(monkeypatch):
    def patch_method(cls, name):
        calls, method = [], getattr(cls, name)
        monkeypatch.setattr(cls, name, lambda *a, **k: calls.append(a) or method(*a, **k))
        return calls

    return patch_method


def make_vectorizer(rng):
    options = {
        "ngram_range": rng.choice([(1, 1), (1, 2), (2, 3)]),
        "min_df": rng.choice([1, 2, 0.0]),
        "max_df": rng.choice([1.0, 0.4]),
        "max_features": rng.choice([None, 9]),
        "binary": rng.choice([False, True]),
        "analyzer": rng.choice([Analyzer(), STEMMING, Analyzer(synonyms={"cat": "dog"})]),
    }
    if rng.random() < 0.2:
        options |= {"ngram_range": (1, 1), "analyzer": Analyzer(subwords=True, stemmer="english")}
    return rng.choice(
        [
            BowVectorizer(**options),
            BM25Vectorizer(**options),
            TfidfVectorizer(**options, sublinear_tf=True, dtype=np.float32),
            TfidfVectorizer(**options, formula="textbook"),
        ]
    )


@pytest.mark.parametrize("seed", range(25))
def test_vectorizer_on_slices_equals_vectorizer_on_their_texts(seed, tmp_path):
    rng = random.Random(seed)
    texts = np.array(make_texts(rng, 60), object)
    corpus, vectorizer = Corpus(texts), make_vectorizer(rng)
    for _ in range(3):
        train, test = (rng.choices(range(60), k=size) for size in (40, rng.choice([1, 15])))
        actual, expected = clone(vectorizer), clone(vectorizer)
        pairs = [
            (actual.fit_transform(corpus[train]), expected.fit_transform(texts[train])),
            (actual.transform(corpus[test]), expected.transform(texts[test])),
            (actual.transform(corpus[train][5:]), expected.transform(texts[train][5:])),
            (actual.transform(texts[test]), expected.transform(corpus[test])),
        ]
        assert actual._state.vocabulary.shared_columns
        assert actual.vocabulary_ == expected.vocabulary_
        for first, second in pairs:
            assert (first.dtype, first.shape) == (second.dtype, second.shape)
            for name in ("indptr", "indices", "data"):
                np.testing.assert_array_equal(getattr(first, name), getattr(second, name))
    for name, model in [("actual", actual), ("expected", expected)]:
        sktext.save(model, tmp_path / name)
    assert (tmp_path / "actual").stat().st_size == (tmp_path / "expected").stat().st_size


def test_model_of_a_slice_contains_no_other_rows():
    corpus = Corpus(["cats purr", "dogs bark", "secret"], analyzer=STEMMING)
    vectorizer = TfidfVectorizer().fit(corpus[:2])
    assert b"secret" not in pickle.dumps((vectorizer, corpus[:2]))
    vectorizer.partial_fit(["birds"])
    assert list(vectorizer.vocabulary_) == ["bark", "bird", "cat", "dog", "purr"]
    assert vectorizer.transform(corpus).sum(axis=1).ravel().tolist()[0][2] == 0
    with pytest.raises(ValueError, match="every text in X is empty"):
        TfidfVectorizer().fit(Corpus(["", "cats"])[:1])


def test_classification_grid_counts_each_ngram_range_once(count_calls):
    texts, labels = make_texts(random.Random(0), 60), [0, 1] * 30
    model = make_pipeline(TfidfVectorizer(), MultinomialNB())
    grid = {"tfidfvectorizer__ngram_range": [(1, 1), (1, 2)], "tfidfvectorizer__min_df": [1, 2]}
    expected = get_fold_scores(model, grid, texts, labels)
    calls = count_calls(NgramCounter, "count_terms")
    assert get_fold_scores(model, grid, Corpus(texts), labels) == expected
    assert len(calls) == 2


FUSION = FusionRanker([("bm25", BM25Ranker()), ("tfidf", CosineRanker(TfidfVectorizer()))])
RETRIEVAL_GRIDS = [
    (BM25Ranker(), {"ranker__k1": [0.5, 2], "ranker__k3": [None, 0], "min_score": [None, 2]}),
    (BM25Ranker(positions=True), {"ranker__analyzer": [None, STEMMING]}),
    (FUSION, {"ranker__weights": [(1, 3), (3, 1)], "ranker__bm25__b": [0, 1]}),
    (make_pipeline(BowVectorizer(), BM25Ranker()), {"ranker__bowvectorizer__min_df": [1, 4]}),
]


@pytest.mark.parametrize("container", [list, np.array, pd.Series, Corpus])
@pytest.mark.parametrize(("ranker", "grid"), RETRIEVAL_GRIDS)
def test_retrieval_grid_equals_uncached(ranker, grid, container, run_uncached):
    texts, ids, queries, judgments = make_retrieval_task()
    retrieval = Retrieval(ranker, container(texts), ids=ids)
    arguments = retrieval, grid, container(queries), judgments
    actual = get_fold_scores(*arguments)
    assert CANDIDATE_CACHE.n_bytes > 0
    assert actual == run_uncached(get_fold_scores, *arguments)
    assert CANDIDATE_CACHE.n_bytes == CORPUS_CACHE.n_bytes == 0


def test_retrieval_grid_on_lists_tokenizes_and_indexes_once(count_calls):
    texts, ids, queries, judgments = make_retrieval_task()
    reads = count_calls(TextSplitter, "read_words")
    builds = count_calls(IndexSchema, "_index_batches")
    retrieval = Retrieval(BM25Ranker(), texts, ids=ids)
    get_fold_scores(retrieval, {"ranker__b": [0, 0.5, 1]}, queries, judgments)
    assert (len(reads), len(builds)) == (1 + 3, 1)


def test_unpickled_copies_share_an_index(count_calls):
    texts, ids, _, _ = make_retrieval_task()
    data = pickle.dumps(Corpus(texts, ids=ids, analyzer=STEMMING))
    builds = count_calls(IndexSchema, "_index_batches")
    for b in (0, 1):
        BM25Ranker(b=b).fit(pickle.loads(data))
        gc.collect()
    assert len(builds) == 1


def test_grid_in_worker_processes_equals_serial_grid():
    texts, ids, queries, judgments = make_retrieval_task()
    arguments = Retrieval(BM25Ranker(), Corpus(texts, ids=ids)), {"ranker__b": [0, 1]}
    expected = get_fold_scores(*arguments, queries, judgments)
    assert get_fold_scores(*arguments, queries, judgments, n_jobs=2) == expected


@pytest.mark.parametrize("seed", range(4))
def test_retrieval_sees_mutated_inputs(seed, run_uncached):
    texts, ids, queries, judgments = make_retrieval_task(seed)
    texts += ["z"] * 300  # the digest of a long list is cached
    ids += [f"extra{i}" for i in range(300)]
    rng, retrieval = random.Random(seed), Retrieval(BM25Ranker(), texts, ids=ids)

    def score_queries():
        return retrieval.fit(queries, judgments).score(queries, judgments, average=False).tolist()

    mutations = [
        lambda: texts.__setitem__(slice(1, 11), queries[:10]),  # no row that samples the list
        lambda: ids.__setitem__(slice(40), rng.sample(ids[:40], 40)),
        lambda: rng.shuffle(queries),
        lambda: [row.update(dict.fromkeys(ids[:9], 3)) for row in judgments],
    ]
    for mutate in mutations:
        previous = score_queries()
        mutate()
        assert previous != score_queries() == run_uncached(score_queries)
    score_queries()
    judgments[3]["absent"] = 1
    with pytest.raises(ValueError, match="'absent'"):
        retrieval.fit(queries, judgments)


def test_retrieval_sees_changed_files_and_functions(tmp_path):
    path, separators = tmp_path / "stop.txt", [" "]
    analyzers = [Analyzer(stop_words=path), lambda text: text.split(separators[0])]
    for stop_word, separators[0], n_hits in [("x", " ", 1), ("cat", "a", 0)]:
        path.write_text(stop_word)
        for analyzer in analyzers:
            retrieval = Retrieval(BM25Ranker(analyzer=analyzer), ["big cat s", "dog"]).fit()
            assert len(retrieval.predict(["cat", "emu"]).ids) == n_hits


def test_mutating_a_fitted_ranker_does_not_affect_other_fits():
    texts, _, queries, _ = make_retrieval_task()
    topics = make_pipeline(TfidfVectorizer(), TruncatedSVD(4, random_state=0))
    fusion = FusionRanker([("bm25", BM25Ranker()), ("topics", CosineRanker(topics))])
    first = Retrieval(fusion, texts).fit()
    expected = first.predict(queries).scores.tolist()
    for _ in range(2):
        ranker = (retrieval := Retrieval(fusion, texts).fit()).ranker_
        assert retrieval.predict(queries).scores.tolist() == expected
        assert ranker.upsert(["cats"], ids=[0]).remove([1]).n_documents_ == 39
        (_, bm25), (_, cosine) = Retrieval(fusion, texts).fit().ranker_.rankers_
        bm25.remove([2]).set_params(k1=0).analyzer_.set_params(stop_words=WORDS)
        cosine.transformer_[1].components_[:] = 0
        cosine.transformer_[0].idf_ = np.zeros(len(cosine.transformer_[0].idf_))
    assert first.predict(queries).scores.tolist() == expected


def test_mutating_a_fitted_classifier_or_a_matrix_does_not_affect_other_fits():
    texts = make_texts(random.Random(0), 40)
    pairs, corpus, results = list(zip(texts, sorted(texts), strict=True)), Corpus(texts), []
    for _ in range(3):
        classifier = PairClassifier(TfidfVectorizer(), cv=2).fit(pairs, [0, 1] * 20)
        matrix = BowVectorizer(dtype=np.int32).fit_transform(corpus[:30])
        results.append((classifier.decision_function(pairs).tolist(), matrix.toarray().tolist()))
        classifier.weights_[:] = matrix.data[:] = matrix.indices[:] = 0
        classifier.estimators_[0].estimator_.fit(["other"])
        classifier.estimators_.clear()
    assert results[0] == results[1] == results[2]


def test_errors_recur_in_later_fits():
    for _ in range(2):
        with pytest.raises(ValueError, match="k1"):
            Retrieval(BM25Ranker(k1=-1), ["cats", "dogs"]).fit()
        with pytest.raises(ValueError, match="match no document id"):
            Retrieval(BM25Ranker(), ["cats", "dogs"]).fit(["cats"], [{7: 1}])


def test_pair_grids_equal_uncached(run_uncached, count_calls):
    rng = random.Random(0)
    pairs = list(zip(make_texts(rng, 60), make_texts(rng, 60), strict=True))
    classifier = FixedThresholdClassifier(PairClassifier(TfidfVectorizer(), cv=2))
    cases = [
        (PairSimilarity(SIFEmbedder()), {"estimator__a": [1e-3, 1]}, pairs, list(range(60))),
        (classifier, {"threshold": [-0.1, 0.0, 0.1]}, pairs, [0, 1] * 30),
    ]
    for arguments in cases:
        expected = run_uncached(get_fold_scores, *arguments)
        fits = count_calls(PairSimilarity, "fit")
        assert get_fold_scores(*arguments) == expected
    assert len(fits) == 3 * (2 + 1)  # for each outer fold, two inner folds and the final fit


def test_threads_share_a_small_cache(monkeypatch):
    monkeypatch.setenv(SIZE_VARIABLE, "1")
    texts = make_texts(random.Random(0), 600, 30)
    corpus = Corpus(texts)

    def compare_fold(seed):
        rows = random.Random(seed).sample(range(600), 400)
        vectorizer = BowVectorizer(ngram_range=(1 + seed % 4,) * 2, stop_words=[f"w{seed % 5}"])
        actual = clone(vectorizer).fit_transform(corpus[rows])
        assert CORPUS_CACHE.n_bytes > 0
        return (actual != vectorizer.fit_transform([texts[row] for row in rows])).nnz

    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(compare_fold, range(40)))
    assert CORPUS_CACHE.n_bytes <= CORPUS_CACHE.capacity


def test_cache_is_not_pickled_and_is_released_with_its_corpus():
    corpus = Corpus(make_texts(random.Random(0), 50))
    size = len(pickle.dumps(corpus))
    TfidfVectorizer(analyzer=STEMMING).fit(corpus[:40]), BM25Ranker().fit(corpus)
    assert CORPUS_CACHE.n_bytes > 0
    assert len(pickle.dumps(corpus)) == size
    del corpus
    gc.collect()
    assert CORPUS_CACHE.n_bytes == 0


def test_digest_distinguishes_values():
    values = [
        ["a", "b"], ["ab", ""], ["a", "b", ""], ("a", "b"), [["a"], ["b"]], [1, 2], [1.0, 2.0],
        ["1", "2"], np.array([1, 2]), np.array([[1, 2]]), pd.Series([1, 2]), {"a": "b"},
        pd.Series([1, 2], index=[1, 0]), pd.DataFrame({"a": [1, 2]}), pd.DataFrame({"b": [1, 2]}),
        BM25Ranker(), BM25Ranker(b=0.5), BM25Ranker(analyzer=STEMMING), Corpus(["a", "b"]),
        Corpus(["a", "b"], ids=[1, 2]), Corpus(["a", "b"], analyzer=STEMMING), Corpus(["a b", ""]),
        SIFEmbedder(WordVectors(["a"], [[1.0]])), SIFEmbedder(WordVectors(["a"], [[2.0]])),
    ]  # fmt: skip
    digests = list(map(compute_digest, values))
    assert len(set(digests) - {None}) == len(values)
    assert digests == list(map(compute_digest, pickle.loads(pickle.dumps(values))))


def test_values_with_hidden_state_have_no_digest(tmp_path):
    class CustomRanker(BM25Ranker):
        pass

    fitted = TfidfVectorizer().fit(["cats"])
    values = [
        iter(["a"]), CustomRanker(), CosineRanker(FrozenEstimator(fitted)), TruncatedSVD(),
        CosineRanker(TfidfVectorizer(), query_transformer=fitted), BM25Ranker(analyzer=str.split),
        SIFEmbedder(frequencies=str(tmp_path)), SIFEmbedder(frequencies=tmp_path),
        TruncatedSVD(random_state=np.random.RandomState(0)),
    ]  # fmt: skip
    assert list(map(compute_digest, values)) == [None] * len(values)
    assert compute_digest(TruncatedSVD(random_state=0))


def test_fit_rereads_files_named_by_the_texts(tmp_path):
    paths = [tmp_path / name for name in ("first", "second", "query")]
    *documents, query = map(str, paths)
    retrieval = Retrieval(CosineRanker(TfidfVectorizer(input="filename")), documents)
    for texts, expected in ((["red car", "blue sky"], 1), (["blue sky", "red car"], 0)):
        for path, text in zip(paths, [*texts, "sky"], strict=True):
            path.write_text(text)
        assert clone(retrieval).fit().predict([query]).ids.tolist() == [expected]


def test_cached_analysis_omits_the_words_of_another_model():
    corpus, analyzer = Corpus(["cats purr", "dogs bark"]), Analyzer(stemmer="english")
    BM25Ranker(analyzer=analyzer).fit(["zzsecrets cats"]).search(corpus)
    embedder = SIFEmbedder(WordVectors(["cats", "dogs"], np.eye(2)), analyzer=analyzer).fit(corpus)
    assert b"zzsecret" not in pickle.dumps(embedder)
