import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics.pairwise import cosine_similarity

from sktext import (
    Analyzer,
    Corpus,
    MeanEmbedder,
    PowerMeanEmbedder,
    SIFEmbedder,
    USIFEmbedder,
    WordVectors,
    load,
    save,
)
from sktext.utils.records import InvalidRecordError
from tests.contract import TEXTS, check_text_contract, check_with_sklearn

RNG = np.random.default_rng(0)
WORDS = list(Corpus(TEXTS).words.vocabulary)
VECTORS = WordVectors(WORDS[:-3], RNG.normal(size=(len(WORDS) - 3, 16)))
RANDOM_TEXTS = [" ".join(RNG.choice(WORDS, size)) for size in RNG.integers(0, 9, 300)]
FREQUENCIES = {word: 1 / (i + 1) ** 2 for i, word in enumerate(WORDS)}
CLASSES = [MeanEmbedder, SIFEmbedder, USIFEmbedder, PowerMeanEmbedder]
# Every statistic of these is additive.
ADDITIVE = [
    MeanEmbedder(VECTORS, weighting="tfidf"),
    SIFEmbedder(VECTORS, n_components=0, normalize=True),
    SIFEmbedder(VECTORS, n_components=2, frequencies=FREQUENCIES),
    SIFEmbedder(VECTORS, whiten=3, frequencies=FREQUENCIES),
    USIFEmbedder(VECTORS, n_components=2, frequencies=FREQUENCIES),
    PowerMeanEmbedder([VECTORS, VECTORS], powers=(1, 3), standardize=True),
]


@pytest.mark.parametrize("embedder", [*(cls() for cls in CLASSES), *ADDITIVE])
def test_embedder_text_input_contract(embedder):
    check_text_contract(embedder, atol=1e-5)


@pytest.mark.parametrize("cls", CLASSES)
def test_embedder_sklearn_estimator_checks(cls):
    check_with_sklearn(cls(VECTORS))


@pytest.mark.parametrize("embedder", ADDITIVE)
def test_partial_fit_equals_single_fit(embedder):
    streamed = clone(embedder)
    for batch in (RANDOM_TEXTS[:40], [], RANDOM_TEXTS[40:41], [""], RANDOM_TEXTS[41:]):
        streamed.partial_fit(iter(batch))
    expected = clone(embedder).fit([*RANDOM_TEXTS, ""])
    np.testing.assert_allclose(streamed.transform(TEXTS), expected.transform(TEXTS), atol=1e-4)
    assert streamed.coverage_ == pytest.approx(expected.coverage_)
    np.testing.assert_array_equal(
        streamed.fit(TEXTS).transform(TEXTS), clone(embedder).fit_transform(TEXTS)
    )


@pytest.mark.parametrize("embedder", ADDITIVE)
def test_transform_returns_zero_without_known_words(embedder):
    embedder = clone(embedder).set_params(oov="ignore").fit(RANDOM_TEXTS)
    assert embedder.transform(["", "zebra", "cat"]).any(axis=1).tolist() == [False, False, True]


@pytest.mark.parametrize("cls", CLASSES)
@pytest.mark.parametrize("n_texts", [1, 2, 4])
def test_fit_on_few_texts_preserves_similarity(cls, n_texts):
    texts = ["A cat purrs.", "The cat purred.", "Prices rose.", "猫在睡觉"]
    cosines = cosine_similarity(cls().fit(texts[:n_texts]).transform(texts))[0]
    assert cosines[0] == pytest.approx(1)
    assert cosines[1] > max(cosines[2:])


@pytest.mark.parametrize("texts", [TEXTS[:1], TEXTS[:2], TEXTS[:2] * 20])
def test_fit_rejects_removing_all_variation(texts):
    assert not len(SIFEmbedder(VECTORS).fit(texts).components_)
    embedder = SIFEmbedder(VECTORS, n_components=1).fit(RANDOM_TEXTS)
    before = embedder.transform(TEXTS)
    with pytest.raises(ValueError, match="would erase"):
        embedder.fit(texts)
    np.testing.assert_array_equal(embedder.transform(TEXTS), before)


def test_transform_distinguishes_unknown_words():
    texts = ["the cat sat zebra", "the cat sat quilt", "the cat sat zebra"]
    first, second, third = MeanEmbedder(VECTORS).fit_transform(texts)
    assert (first == third).all()
    assert (first != second).all()


def test_transform_ignores_stemmer():
    vectors = WordVectors(["running", "run"], [[1, 0], [0, 1]])
    embedder = MeanEmbedder(vectors, analyzer=Analyzer(stemmer="english"))
    assert embedder.fit_transform(["Running"]).tolist() == [[1, 0]]


def test_fit_reports_coverage():
    assert MeanEmbedder(VECTORS).fit(["cat cat dog zebra"]).coverage_ == 0.75
    with pytest.warns(UserWarning, match="only 25% .*'zebra', 'yak'"):
        MeanEmbedder(VECTORS).fit(["cat yak zebra zebra"])


def test_transform_supports_pandas_output():
    frame = SIFEmbedder(VECTORS, whiten=2).set_output(transform="pandas").fit_transform(TEXTS)
    assert list(frame.columns) == ["sifembedder0", "sifembedder1"]


def test_transform_is_independent_of_threads():
    texts = RANDOM_TEXTS * 40
    embedder = SIFEmbedder(VECTORS, n_jobs=2, verbose=1).fit(texts)
    expected = SIFEmbedder(VECTORS).fit_transform(texts)
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(embedder.transform, [texts] * 3):
            np.testing.assert_array_equal(result, expected)


def test_fit_and_transform_use_bounded_memory():
    corpus = Corpus([f"cat cat word{i}" for i in range(100_000)])
    embedder = SIFEmbedder(WordVectors(["cat"], np.ones((1, 300))))
    embedder.fit_transform(corpus[:20])
    tracemalloc.start()
    embedder.fit(corpus)
    fit_peak = tracemalloc.get_traced_memory()[1]
    output = embedder.transform(corpus)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit_peak < 4e7
    assert peak < output.nbytes + 3e7


@pytest.mark.parametrize(
    ("embedder", "message"),
    [
        (MeanEmbedder("glove.txt"), "WordVectors.from_file"),
        (MeanEmbedder(oov="zero"), "oov"),
        (MeanEmbedder(normalize="l2"), "normalize"),
        (SIFEmbedder(a=0), "a, unless"),
        (SIFEmbedder(a=1e-60), "at least 1e-20"),
        (SIFEmbedder(n_components=-1), "n_components"),
        (SIFEmbedder(frequencies=[1]), "frequencies"),
        (SIFEmbedder(whiten=0.5), "whiten"),
        (SIFEmbedder(whiten=True), "requires more than"),
        (SIFEmbedder(VECTORS, whiten=99), "only 16 dimensions"),
        (USIFEmbedder(scaling="l2"), "scaling"),
        (USIFEmbedder(length=0), "length"),
        (PowerMeanEmbedder(powers=3), "powers"),
        (PowerMeanEmbedder(powers=[np.nan]), "powers"),
        (PowerMeanEmbedder([]), "vectors"),
    ],
)
def test_fit_rejects_invalid_parameters(embedder, message):
    with pytest.raises(ValueError, match=message):
        embedder.fit(TEXTS)


@pytest.mark.parametrize("weight", [1e-40, 1e39])
def test_mean_embedder_rejects_extreme_weights(weight):
    with pytest.raises(ValueError, match="'cat' the weight"):
        MeanEmbedder(VECTORS, weighting={"the": 0, "cat": weight}).fit(TEXTS)


@pytest.mark.parametrize("whiten", [False, 3])
def test_sif_embedder_is_accurate_at_minimum_a(whiten):
    minimum, small = (
        SIFEmbedder(VECTORS, a=a, whiten=whiten, normalize=True) for a in (1e-20, 1e-9)
    )
    np.testing.assert_allclose(
        minimum.fit_transform(RANDOM_TEXTS), small.fit_transform(RANDOM_TEXTS), atol=1e-3
    )


def test_power_mean_embedder_rounds_tiny_power_to_zero():
    table, power = WordVectors(["a", "b"], [[2], [8]]), np.arange(-1, 1, 0.1)[10]
    assert power != 0
    assert PowerMeanEmbedder(table, powers=[power]).fit_transform(["a b"]) == pytest.approx(4)


def test_power_mean_embedder_returns_zero_without_known_words():
    embedder = PowerMeanEmbedder(VECTORS, powers=(-50, -1, 0, 0.5, 2, 3, 50), oov="ignore")
    assert not embedder.fit(TEXTS).transform(["zebra", ""]).any()


@pytest.mark.parametrize("cls", [SIFEmbedder, USIFEmbedder])
def test_partial_fit_after_load_does_not_read_frequency_file(cls, tmp_path):
    (path := tmp_path / "counts.txt").write_text("the 900\ncat 20\ndog 10\n")
    options = {"vectors": WordVectors.from_texts(TEXTS), "frequencies": path, "n_components": 1}
    expected = cls(**options).fit_transform(TEXTS)
    save(cls(**options).fit(TEXTS[:5]), tmp_path / "model")
    path.unlink()
    result = load(tmp_path / "model").partial_fit(TEXTS[5:]).transform(TEXTS)
    np.testing.assert_allclose(result, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("embedder", "changes"),
    [
        (PowerMeanEmbedder(VECTORS, standardize=True), {"standardize": False}),
        (SIFEmbedder(VECTORS, whiten=3), {"whiten": False, "n_components": 0}),
        (USIFEmbedder(VECTORS), {"n_components": 0}),
    ],
)
def test_fit_leaves_no_stale_attribute(embedder, changes):
    refitted = clone(embedder).fit(RANDOM_TEXTS).set_params(**changes).fit(TEXTS)
    expected = clone(refitted).fit(TEXTS)
    assert vars(refitted).keys() == vars(expected).keys()
    np.testing.assert_array_equal(refitted.transform(TEXTS), expected.transform(TEXTS))


@pytest.mark.parametrize("changes", [{"n_components": 2}, {"oov": "ignore"}, {"vectors": None}])
def test_partial_fit_rejects_changed_parameter(changes):
    embedder = SIFEmbedder(VECTORS, n_components=0).fit(TEXTS)
    expected = embedder.transform(TEXTS)
    with pytest.raises(ValueError, match=f"{next(iter(changes))} changed"):
        embedder.set_params(**changes).partial_fit(RANDOM_TEXTS)
    np.testing.assert_array_equal(embedder.transform(TEXTS), expected)


def test_partial_fit_is_atomic_across_threads():
    embedder = PowerMeanEmbedder(VECTORS, standardize=True).fit(TEXTS)
    reference, states = clone(embedder).fit(TEXTS), set()
    for _ in range(41):
        states.add(reference.transform(TEXTS).tobytes())
        reference.partial_fit(RANDOM_TEXTS)
    with ThreadPoolExecutor(4) as pool:
        updates = [pool.submit(embedder.partial_fit, RANDOM_TEXTS) for _ in range(40)]
        while not updates[-1].done():
            assert embedder.transform(TEXTS).tobytes() in states
    assert embedder.counts_.n_documents == len(TEXTS) + 40 * len(RANDOM_TEXTS)


@pytest.mark.parametrize(
    "changes",
    [
        {"components": np.ones((2, 15), np.float32)},
        {"components": np.ones((2, 16))},
        {"shares": np.ones(1, np.float32)},
        {"vectors": "glove.txt"},
        {"weights": None},
    ],
)
def test_from_record_rejects_inconsistent_fields(changes):
    fields = USIFEmbedder(VECTORS, n_components=2).fit(RANDOM_TEXTS).to_record()
    with pytest.raises(InvalidRecordError):
        USIFEmbedder.from_record(fields | {"fitted": fields["fitted"] | changes})
