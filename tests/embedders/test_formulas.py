"""Each embedder against a direct implementation of its formula."""

from collections import Counter
from decimal import Decimal
from math import inf

import numpy as np
import pytest

from sktext import MeanEmbedder, PowerMeanEmbedder, SIFEmbedder, USIFEmbedder, WordVectors
from sktext.embedders import pooling
from sktext.embedders._pool_kernels import CACHE_SIZE
from tests.oracles import gensim_data

RNG = np.random.default_rng(0)
WORDS = [f"w{i}" for i in range(60)]
VECTORS = WordVectors(WORDS[:50], RNG.normal(0.3, 1, (50, 12)))
ZIPF = 1 / np.arange(1, 61) / (1 / np.arange(1, 61)).sum()
TRAIN = [["w0", *RNG.choice(WORDS, n, p=ZIPF).tolist()] for n in RNG.integers(0, 15, 80)]
TEST = [["w1", *RNG.choice([*WORDS, "new"], n).tolist()] for n in [*range(12), 1024, 2500]]
COUNTS = Counter(word for row in TRAIN for word in row)
P = Counter({word: count / COUNTS.total() for word, count in COUNTS.items()})


@pytest.fixture(autouse=True)
def use_small_blocks(monkeypatch):
    monkeypatch.setattr(pooling, "_BLOCK_TOKENS", 300)


@pytest.fixture(params=["ignore", "subword"])
def oov(request):
    return request.param


def pool_rows(rows, oov, function, vectors=VECTORS):
    rows = [[word for word in row if oov == "subword" or word in vectors.words] for row in rows]
    return np.array([function(row, vectors.get(row).astype(float)) for row in rows])


def assert_transform_equals(embedder, expected, atol=2e-5):
    result = embedder.fit(TRAIN).transform(TEST)
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, expected, atol=atol)


def compute_idf(word):
    return np.log((1 + len(TRAIN)) / (1 + sum(word in row for row in TRAIN))) + 1


@pytest.mark.parametrize(
    ("weighting", "weight"),
    [
        ("count", lambda w: 1),
        ("tfidf", compute_idf),
        ({"w1": 3, "w2": 0}, lambda w: {"w1": 3, "w2": 0}.get(w, 1)),
    ],
)
def test_mean_embedder_matches_formula(oov, weighting, weight):
    expected = pool_rows(TEST, oov, lambda row, x: np.average(x, 0, [weight(w) for w in row]))
    assert_transform_equals(MeanEmbedder(VECTORS, weighting=weighting, oov=oov), expected)
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert_transform_equals(
        MeanEmbedder(VECTORS, weighting=weighting, oov=oov, normalize=True), expected
    )


def test_mean_embedder_merges_duplicates_with_cache_collisions():
    rng = np.random.default_rng(1)
    matrix = rng.normal(size=(3 * CACHE_SIZE, 3))
    vectors = WordVectors([f"w{i}" for i in range(len(matrix))], matrix)
    rows = [
        rng.integers(0, 5, n) + CACHE_SIZE * rng.integers(0, 3, n) for n in (40, 3, 99, 3000, 40)
    ]
    embedded = MeanEmbedder(vectors).fit_transform([[f"w{i}" for i in row] for row in rows])
    np.testing.assert_allclose(embedded, [matrix[row].mean(axis=0) for row in rows], atol=1e-6)


@pytest.mark.parametrize("rank", [1, 3, 4, 80])
def test_sif_embedder_components_match_svd(rank):
    rng = np.random.default_rng(rank)
    matrix = rng.normal(size=(60, rank)) @ rng.normal(size=(rank, 80))
    embedder = SIFEmbedder(WordVectors(WORDS, matrix), n_components=0)
    leading = np.linalg.svd(embedder.fit_transform(TRAIN)).Vh[:2]
    embedder.set_params(n_components=2)
    if rank < 4:
        with pytest.raises(ValueError, match=f"span only {rank} dim"):
            embedder.fit(TRAIN)
    else:
        np.testing.assert_allclose(
            abs(embedder.fit(TRAIN).components_ @ leading.T), np.eye(2), atol=1e-4
        )


def test_mean_embedder_matches_gensim():
    words, matrix, documents = gensim_data.make_mean_inputs()
    embedder = MeanEmbedder(WordVectors(words, matrix), oov="ignore").fit(TRAIN)
    embeddings = embedder.transform(documents)
    assert embeddings.dtype == np.float32
    np.testing.assert_allclose(embeddings, gensim_data.load_output("mean"), atol=2e-5)


def compute_sif(rows, oov, a, n_components):
    def average_tokens(row, x):
        return np.array([a / (a + P[w]) for w in row]) @ x / len(row)

    u = np.linalg.svd(pool_rows(TRAIN, oov, average_tokens))[2][:n_components]
    v = pool_rows(rows, oov, average_tokens)
    return v - v @ u.T @ u


@pytest.mark.parametrize(("a", "n_components"), [(1e-4, 1), (1e-2, 0), (0.5, 3)])
def test_sif_embedder_matches_formula(oov, a, n_components):
    expected = compute_sif(TEST, oov, a, n_components)
    assert_transform_equals(SIFEmbedder(VECTORS, a=a, n_components=n_components, oov=oov), expected)


def test_sif_embedder_selects_default_a():
    assert_transform_equals(embedder := SIFEmbedder(VECTORS), compute_sif(TEST, "subword", 1e-2, 1))
    assert embedder.a_ == 1e-2
    assert_transform_equals(
        embedder := SIFEmbedder(VECTORS, frequencies=COUNTS), compute_sif(TEST, "subword", 1e-3, 1)
    )
    assert embedder.a_ == 1e-3


@pytest.mark.parametrize(("whiten", "n_axes"), [(True, 11), (4, 4)])
def test_sif_embedder_whitening_matches_formula(oov, whiten, n_axes):
    train, test = compute_sif(TRAIN, oov, 1e-2, 1), compute_sif(TEST, oov, 1e-2, 1)
    u, variances, _ = np.linalg.svd(np.cov(train.T, bias=True))
    expected = (test - train.mean(axis=0)) @ (u / np.sqrt(variances))[:, :n_axes]
    embedder = SIFEmbedder(VECTORS, whiten=whiten, oov=oov)
    signs = np.sign(embedder.fit(TRAIN).transform(TEST)[0] * expected[0])
    assert_transform_equals(embedder, expected * signs, 2e-4)


@pytest.mark.parametrize(("scaling", "axis"), [("word", 1), ("dimension", 0), (None, None)])
def test_usif_embedder_matches_formula(oov, scaling, axis):
    alpha = np.mean([p > 1 - (1 - 1 / len(P)) ** 3 for p in P.values()])
    a = 2 * (1 - alpha) / (alpha * len(P))

    def average_tokens(row, x):
        x = x / np.linalg.norm(x, axis=axis, keepdims=True) if scaling else x
        return np.array([a / (P[w] + a / 2) for w in row]) @ x / len(row)

    _, s, u = np.linalg.svd(pool_rows(TRAIN, oov, average_tokens))
    v = pool_rows(TEST, oov, average_tokens)
    expected = v - sum(s[i] ** 2 / (s[:5] ** 2).sum() * np.outer(v @ u[i], u[i]) for i in range(5))
    assert_transform_equals(
        embedder := USIFEmbedder(VECTORS, length=3, scaling=scaling, oov=oov), expected
    )
    assert embedder.a_ == pytest.approx(a)


def compute_power_mean(x, p):
    if np.isinf(p):
        return x.max(axis=0) if p > 0 else x.min(axis=0)
    if p <= 0:
        size = (abs(x) ** p).mean(axis=0) ** (1 / p) if p else np.exp(np.log(abs(x)).mean(axis=0))
        return np.sign(x.mean(axis=0)) * size
    mean = (np.sign(x) * abs(x) ** p).mean(axis=0)
    return np.sign(mean) * abs(mean) ** (1 / p)


@pytest.mark.parametrize("powers", [(1, -inf, inf), (3, 2, 6), (3, inf, 2, 0.5, 1, 50, 0, -1, -9)])
def test_power_mean_embedder_matches_formula(oov, powers):
    other = WordVectors(WORDS, np.random.default_rng(1).normal(size=(60, 5)))

    def concatenate_means(rows):
        def compute_means(row, x):
            return np.hstack([compute_power_mean(x, p) for p in powers])

        return np.hstack([pool_rows(rows, oov, compute_means, table) for table in (VECTORS, other)])

    train, test = concatenate_means(TRAIN), concatenate_means(TEST)
    assert_transform_equals(PowerMeanEmbedder([VECTORS, other], powers=powers, oov=oov), test)
    embedder = PowerMeanEmbedder([VECTORS, other], powers=powers, standardize=True, oov=oov)
    assert_transform_equals(embedder, (test - train.mean(axis=0)) / train.std(axis=0), 2e-4)


@pytest.mark.parametrize("p", [1, 2, 3, 0.5, 1e-12, 0, -1, 50, -50, 1e6, inf, -inf])
def test_power_mean_embedder_preserves_equal_values(p):
    values = [-1, 3e38, -1e-30, 0, 2]
    embedder = PowerMeanEmbedder(WordVectors(["a", "b"], [values, values]), powers=[p])
    np.testing.assert_allclose(embedder.fit_transform(["a b a", ""]), [values, [0] * 5], rtol=1e-3)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_power_mean_embedder_avoids_overflow_and_underflow(scale):
    embedder = PowerMeanEmbedder(
        WordVectors(["a", "b"], [[-3 * scale], [2.9 * scale]]), powers=[50]
    )
    expected = -scale * float(((3**50 - Decimal("2.9") ** 50) / 2) ** Decimal("0.02"))
    np.testing.assert_allclose(embedder.fit_transform(["a b"]), expected, rtol=1e-5)
