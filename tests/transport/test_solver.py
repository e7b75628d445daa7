"""Distances compared with POT, gensim and known values."""

import subprocess
import sys
from collections import Counter

import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist

from sktext import Analyzer, WMDSimilarity, WordVectors
from sktext.transport import sinkhorn, solver
from sktext.transport.distributions import MAX_POINTS
from tests.oracles import gensim_data

VECTORS = WordVectors(
    ["cat", "feline", "dog", "car", "void", "act"],
    [[2, 0, 0], [2, 0, 0], [0.6, 0.8, 0], [0, 0, 3], [0, 0, 0], [0, 1, 0]],
)


def make_problem(seed, n_words, n_dimensions, max_length, n_texts, problem_type="normal"):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(n_words, n_dimensions))
    if problem_type == "repeated vectors":
        matrix = matrix[rng.integers(4, size=n_words)]
    if problem_type == "grid":
        matrix = rng.integers(1, 4, size=matrix.shape)
    if problem_type == "close":
        matrix = matrix[0] + 1e-4 * matrix
    words = [f"w{i}" for i in range(n_words)]
    if problem_type == "equal masses":
        texts = [rng.choice(words, max_length, replace=False) for _ in range(n_texts)]
    else:
        texts = [rng.choice(words, rng.integers(1, max_length + 1)) for _ in range(n_texts)]
    return WordVectors(words, matrix), [" ".join(text) for text in texts]


def compute_reference_distance(vectors, text1, text2, weight=lambda word: 1, solve=None, **options):
    """Compute the distance from its definition, with one point per token."""
    sides = []
    for words in (text1.split(), text2.split()):
        points = vectors.get(words).astype(float)
        norms = np.linalg.norm(points, axis=1)
        mass = np.array([weight(word) for word in words], float)
        if options.get("metric") == "rotator":
            mass *= norms
        if options.get("normalize", True):
            points /= norms[:, None]
        negated = [
            "w0" in words[max(i - options.get("negation_scope", 3), 0) : i + 1]
            for i in range(len(words))
        ]
        features = np.c_[
            options.get("order_weight", 0) * (np.arange(len(words)) + 0.5) / len(words),
            options.get("negation_weight", 0) * np.array(negated),
        ]
        sides.append((mass / mass.sum(), points, features))
    (a, x, s), (b, y, t) = sides
    metric = "euclidean" if options.get("metric", "euclidean") == "euclidean" else "cosine"
    cost = cdist(x, y, metric) + cdist(s, t, "cityblock")
    return ot.emd2(a, b, cost, numItermax=10**8) if solve is None else solve(a, b, cost)


def check_against_pot(vectors, texts, **options):
    ranker = WMDSimilarity(vectors, **options).fit(texts)
    expected = [
        compute_reference_distance(vectors, a, b, **options)
        for a, b in zip(texts, texts[::-1], strict=True)
    ]
    actual = ranker.distance_pairs(texts, texts[::-1])
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    "problem_type", ["normal", "equal masses", "repeated vectors", "grid", "close"]
)
@pytest.mark.parametrize(
    ("n_words", "n_dimensions", "max_length"),
    [(6, 1, 4), (12, 2, 8), (40, 17, 33), (300, 300, 120)],
)
def test_distance_matches_pot(problem_type, n_words, n_dimensions, max_length):
    vectors, texts = make_problem(0, n_words, n_dimensions, max_length, 60, problem_type)
    check_against_pot(vectors, texts, normalize=n_dimensions > 2)


@pytest.mark.parametrize("problem_type", ["normal", "equal masses", "repeated vectors"])
def test_distance_matches_pot_on_large_pairs(problem_type, monkeypatch):
    monkeypatch.setattr(solver, "_CELLS_PER_STEP", 2**15)  # so that every stage must resume
    vectors, texts = make_problem(1, 4000, 8, 900, 4, problem_type)
    check_against_pot(vectors, texts)
    check_against_pot(vectors, ["w1 w2 w2", " ".join(list(vectors.words)[:2500])], order_weight=1)


@pytest.mark.parametrize(
    "options",
    [
        {"normalize": False},
        {"metric": "cosine"},
        {"metric": "rotator"},
        {"order_weight": 0.7},
        {"negation_weight": 0.8, "negators": ["w0"]},
        {"negation_weight": 0.8, "negators": ["w0"], "negation_scope": 1, "order_weight": 2},
        {"negation_weight": 1, "negators": ["w0"], "order_weight": 0.2, "metric": "rotator"},
    ],
    ids=str,
)
def test_distance_matches_definition_with_options(options):
    check_against_pot(*make_problem(2, 15, 5, 25, 80), **options)


@pytest.mark.parametrize("problem_type", ["normal", "equal masses", "repeated vectors", "grid"])
@pytest.mark.parametrize(
    "base", [10.0**-15, 2.0**-44, 1 + 1e-13], ids=["apart", "last bit", "near"]
)
def test_distance_matches_pot_on_degenerate_masses(problem_type, base):
    vectors, texts = make_problem(7, 40, 3, 33, 30, problem_type)
    weights = {word: base ** (i % 3) for i, word in enumerate(vectors.words)}
    actual = WMDSimilarity(vectors, weighting=weights).fit(texts).distance(texts[0])[0]
    expected = [compute_reference_distance(vectors, texts[0], text, weights.get) for text in texts]
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)


def test_distance_matches_definition_with_weightings():
    vectors, texts = make_problem(3, 20, 6, 12, 30)
    tokens = Counter(" ".join(texts).split())
    documents = Counter(word for text in texts for word in set(text.split()))
    weights = {f"w{i}": i / 3 + 0.1 for i in range(10)}
    for options, weight in [
        ({"weighting": "tfidf"}, lambda w: np.log(31 / (1 + documents[w])) + 1),
        ({"weighting": "sif", "a": 0.05}, lambda w: 0.05 / (0.05 + tokens[w] / tokens.total())),
        (
            {"weighting": "sif", "a": 0.5, "frequencies": {"w1": 3, "w2": 1}},
            lambda w: 0.5 / (0.5 + {"w1": 0.75, "w2": 0.25}.get(w, 0)),
        ),
        ({"weighting": weights}, lambda w: weights.get(w, 1)),
    ]:
        actual = WMDSimilarity(vectors, **options).fit(texts).distance(texts[0])[0]
        expected = [compute_reference_distance(vectors, texts[0], text, weight) for text in texts]
        np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("iterations_per_call", [3, 1000])
@pytest.mark.parametrize(("entropy", "max_length"), [(0.3, 10), (0.02, 10), (0.004, 2)])
def test_entropy_matches_sinkhorn_cost(entropy, max_length, iterations_per_call, monkeypatch):
    monkeypatch.setattr(sinkhorn, "_ITERATIONS_PER_CALL", iterations_per_call)
    vectors, texts = make_problem(4, 200, 300, max_length, 6)
    actual = WMDSimilarity(vectors, entropy=entropy).fit(texts[1:]).distance(texts[0])[0]

    def solve(a, b, cost):
        return ot.sinkhorn2(a, b, cost, entropy, method="sinkhorn_log", numItermax=10**5)

    expected = [
        compute_reference_distance(vectors, texts[0], text, solve=solve) for text in texts[1:]
    ]
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_sinkhorn_raises_without_convergence(monkeypatch):
    monkeypatch.setattr(sinkhorn, "_MAX_ITERATIONS", 2)
    monkeypatch.setattr(sinkhorn, "_ITERATIONS_PER_CALL", 1)
    ranker = WMDSimilarity(VECTORS, entropy=0.05).fit(["cat cat cat dog"])
    with pytest.raises(ValueError, match="did not converge"):
        ranker.distance("cat dog dog car")


def check_against_gensim(texts, name):
    documents = [gensim_data.tokenize_text(text) for text in texts]
    vectors = WordVectors(*gensim_data.make_wmd_table(documents))
    analyzer = Analyzer(tokenizer=gensim_data.tokenize_text, normalize=False)
    ranker = WMDSimilarity(vectors, analyzer=analyzer, oov="ignore").fit(texts)
    expected = gensim_data.load_output(f"wmdistance.{name}")
    np.testing.assert_allclose(ranker.distance_pairs(texts[:-1], texts[1:]), expected, atol=1e-6)


def test_distance_pairs_matches_gensim():
    check_against_gensim(gensim_data.TEXTS, "sentences")


@pytest.mark.parametrize("name", gensim_data.DATASET_LINE_COUNTS)
def test_distance_pairs_matches_gensim_on_public_texts(data_dir, name):
    check_against_gensim(gensim_data.read_dataset_texts(data_dir, name), name)


def test_distance_matches_known_values():
    ranker = WMDSimilarity(VECTORS).fit(["dog", "cat dog car car"])
    expected = np.array([[0.8**0.5, 0.8**0.5 / 4 + 2**0.5 / 2]])
    np.testing.assert_allclose(ranker.distance("cat"), expected, atol=1e-7)
    np.testing.assert_allclose(ranker.similarity("cat"), 1 / (1 + expected), atol=1e-7)


def test_distance_is_infinite_for_empty_text():
    ranker = WMDSimilarity(VECTORS, oov="ignore").fit(["cat", "", "dog"])
    assert np.isposinf(ranker.distance(["", None, "zzz"])).all()
    assert np.isposinf(ranker.distance()[1]).all()
    assert ranker.score_pairs(["", "cat", ""], ["cat", "", ""]).tolist() == [0, 0, 0]
    explanation = ranker.explain("cat", 1)
    assert (explanation.score, explanation.total) == (0, np.inf)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "rotator"])
def test_distance_is_zero_only_for_equal_distributions(metric):
    distance = WMDSimilarity(VECTORS, metric=metric).fit(["cat"]).distance_pairs
    equal_distances = distance(
        ["cat", "cat dog car", "cat feline dog"], ["feline", "car dog cat", "dog cat cat"]
    )
    assert equal_distances.tolist() == [0, 0, 0]
    assert distance("cat zork dog", "zork dog cat") == 0
    unequal_distances = distance(
        ["cat", "cat zork", "cat void", "void", "void"], ["act", "cat quux", "cat", "cat", "zork"]
    )
    assert (unequal_distances > 0.01).all()
    assert np.isfinite(unequal_distances).all()


@pytest.mark.parametrize("normalize", [True, False])
def test_zero_vectors_are_out_of_vocabulary(normalize):
    vectors = WordVectors(["a", "nil", "null"], [[1] * 20, [0] * 20, [0] * 20])
    ranker = WMDSimilarity(vectors, normalize=normalize)
    assert ranker.fit(["nil", "a"]).distance("null")[0, 0] > 0.1
    assert np.isinf(ranker.set_params(oov="ignore").fit(["nil", "a"]).distance("null")).all()


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_distance_precision_is_scale_invariant(scale):
    vectors, texts = make_problem(5, 20, 4, 10, 12)
    scaled = WordVectors(vectors.words, vectors.matrix * scale)
    actual, expected = (WMDSimilarity(v, normalize=False).fit(texts) for v in (scaled, vectors))
    np.testing.assert_allclose(actual.distance() / scale, expected.distance(), rtol=1e-6)


def test_large_weights_do_not_overflow():
    ranker = WMDSimilarity(VECTORS, weighting={"cat": 1e308, "car": 1e308}).fit(["cat cat car car"])
    assert ranker.distance("cat") == pytest.approx(2**0.5 / 2)


def test_fit_rejects_vectors_that_overflow():
    vectors = WordVectors(["a", "b"], [[1e30, 0], [0, 1e30]])
    assert WMDSimilarity(vectors).fit(["a"]).distance("b") == pytest.approx(2**0.5)
    with pytest.raises(ValueError, match="exceeds the limit"):
        WMDSimilarity(vectors, normalize=False).fit(["a"])


@pytest.mark.parametrize(
    ("first", "second", "chinese"),
    [("dog bites man", "man bites dog", "words"), ("屡战屡败", "屡败屡战", "chars")],
)
def test_order_weight_distinguishes_word_order(first, second, chinese):
    ranker = WMDSimilarity(analyzer=Analyzer(chinese=chinese))
    assert ranker.fit([first, second]).distance()[0, 1] == 0
    distances = ranker.set_params(order_weight=0.5).fit([first, second]).distance()
    assert distances[0, 0] == 0
    assert distances[0, 1] > 0.1


def test_stemmer_does_not_affect_vector_lookup():
    vectors = WordVectors(["running", "runs"], [[1, 0], [0, 1]])
    ranker = WMDSimilarity(vectors, analyzer=Analyzer(stemmer="english")).fit(["running"])
    assert ranker.distance("runs") == pytest.approx(2**0.5)


def test_symmetric_matrix_solves_each_pair_once(monkeypatch):
    vectors, texts = make_problem(6, 30, 5, 20, 25)
    monkeypatch.setattr(solver, "_CELLS_PER_STEP", 2**13)
    ranker = WMDSimilarity(vectors, n_jobs=2).fit(texts)
    expected = np.vstack([ranker.distance(text) for text in texts])
    sizes, solve = [], solver.TransportSolver.solve_batch

    def record_batch_size(self, queries, rows, *arguments):
        sizes.append(len(rows))
        return solve(self, queries, rows, *arguments)

    monkeypatch.setattr(solver.TransportSolver, "solve_batch", record_batch_size)
    np.testing.assert_allclose(ranker.distance(texts), expected, rtol=0, atol=1e-9)
    assert sum(sizes) == 25 * 26 // 2
    assert len(sizes) > 10
    np.testing.assert_allclose(ranker.distance(), expected, rtol=0, atol=1e-9)


def test_verbose_shows_progress_bar(capsys):
    ranker = WMDSimilarity(VECTORS, verbose=1).fit(["cat", "dog"])
    ranker.distance()
    assert "Distances" in capsys.readouterr().err


def test_distance_rejects_text_above_size_limit():
    ranker = WMDSimilarity(VECTORS).fit(["cat"])
    assert ranker.distance("cat " * (MAX_POINTS + 1)) == 0
    distinct = [f"w{i}" for i in range(MAX_POINTS + 1)]
    assert np.isfinite(ranker.distance([distinct[1:]]))
    with pytest.raises(
        ValueError, match="Row 1 has 20,001 distinct words, and the limit is 20,000"
    ):
        ranker.distance([["cat"], distinct])
    with pytest.raises(ValueError, match="set order_weight=0"):
        WMDSimilarity(VECTORS, order_weight=1).fit(["cat " * (MAX_POINTS + 1)])


def test_exact_distance_does_not_import_pot():
    code = (
        "import sys, sktext; sktext.WMDSimilarity(sktext.WordVectors(['a', 'b'], [[1], [-1]]))"
        ".fit(['a']).distance('b'); sys.exit('ot' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
