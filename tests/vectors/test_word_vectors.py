import pickle

import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.metrics.pairwise import cosine_similarity

from sktext import Analyzer, Corpus, MeanEmbedder, WordVectors
from sktext.utils.records import InvalidRecordError
from sktext.vectors.weights import WordWeights
from tests.oracles import gensim_data

WORDS = ["the", "house", "boat", "北京", "大", "学"]
VECTORS = WordVectors(WORDS, 3 * np.eye(6, 300))


def test_get_prefers_exact_entry_then_first():
    vectors = WordVectors(["Paris", "PARIS", "US", "us", "Ｘ", "Straße"], np.arange(1, 7)[:, None])
    actual = vectors.get(
        ["paris", "PARIS", "pArIs", "us", "US", "Us", "x", "strasse"], oov="ignore"
    )
    assert actual.ravel().tolist() == [1, 2, 1, 4, 3, 4, 5, 6]
    assert "paris" in vectors
    assert "rome" not in vectors


def test_word_vectors_are_immutable_and_shared():
    matrix = np.eye(2, dtype=np.float32)
    vectors = WordVectors(["a", "b"], matrix)
    matrix[0, 0] = 9
    assert vectors.get("a").tolist() == [1, 0]
    assert not vectors.matrix.flags.writeable
    assert clone(MeanEmbedder(vectors)).vectors is vectors
    assert repr(vectors) == "<WordVectors of 2 words, 2 dimensions>"


def test_word_vectors_are_memory_mapped_in_workers():
    vectors = WordVectors([f"w{i}" for i in range(2000)], np.ones((2000, 300)))
    job = joblib.delayed(lambda v: (isinstance(v.matrix, np.memmap), v.get(["w7", "zebra"])))
    for is_mapped, actual in joblib.Parallel(2)(job(vectors) for _ in range(2)):
        assert is_mapped
        np.testing.assert_array_equal(actual, vectors.get(["w7", "zebra"]))


@pytest.mark.parametrize(
    ("words", "matrix", "message"),
    [
        (["a"], [[1], [2]], "1 words but 2 vectors"),
        (["a", "b"], [[1], [np.nan]], "Row 1"),
        (["a"], [[1e300]], "Row 0"),
        (["a"], [1], "shape"),
        ([], np.empty((0, 2)), "shape"),
        (["a", 7], [[1], [2]], "item 1 is 7"),
        ("vectors.txt", [[1]], "list of words"),
    ],
)
def test_word_vectors_reject_invalid_input(words, matrix, message):
    with pytest.raises(ValueError, match=message):
        WordVectors(words, matrix)


def test_lookup_marks_known_words():
    words = Corpus(["The zebra 北京"]).words.vocabulary
    ignored, composed = VECTORS.lookup(words, "ignore"), VECTORS.lookup(words)
    assert ignored.known.tolist() == composed.known.tolist() == [True, False, True]
    assert ignored.present.tolist() == [True, False, True]
    assert composed.present.all()
    assert np.linalg.norm(ignored.matrix, axis=1).tolist() == [3, 0, 3]
    np.testing.assert_allclose(np.linalg.norm(composed.matrix, axis=1), 3, rtol=1e-6)


def test_oov_vector_resembles_subwords_and_ngrams():
    def compute_cosine(*words):
        return cosine_similarity(VECTORS.get(words))[0, 1]

    assert compute_cosine("houseboat", "house") > 0.4
    assert compute_cosine("houseboat", "boat") > 0.3
    assert compute_cosine("北京大学", "北京") > 0.4
    assert compute_cosine("zebras", "zebra") > 0.5
    assert compute_cosine("斑马线", "斑马") > 0.4
    assert abs(compute_cosine("zebra", "quilt")) < 0.2
    assert abs(compute_cosine("斑马", "棉被")) < 0.2


@given(st.lists(st.text(), min_size=2, max_size=5, unique=True), st.sampled_from(["", "x" * 99]))
def test_oov_vectors_are_distinct_and_batch_independent(words, prefix):
    words = [f"{prefix}q{word}" for word in words]
    actual = VECTORS.get(words)
    assert len(np.unique(actual, axis=0)) == len(words)
    np.testing.assert_array_equal(actual, [VECTORS.get(word) for word in words])


def test_oov_vectors_are_stable_across_releases():
    actual = WordVectors(["cat"], [[1, 0, 0]]).get(["cats", "斑马"])
    np.testing.assert_allclose(
        actual, [[0.862624, -0.323456, -0.388917], [-0.293442, -0.459989, 0.838035]], atol=1e-5
    )


def test_from_gensim_accepts_model_or_keyed_vectors():
    model = gensim_data.load_model("word2vec")
    expected = gensim_data.load_output("word2vec.cat")
    for source in (model, model.wv):
        np.testing.assert_array_equal(WordVectors.from_gensim(source).get("cat"), expected)
    with pytest.raises(ValueError, match="from_file"):
        WordVectors.from_gensim("model.bin")


def test_from_gensim_skips_unfilled_rows():
    keyed_vectors = gensim_data.load_keyed_vectors("unfilled_rows")
    assert None in keyed_vectors.index_to_key
    assert WordVectors.from_gensim(keyed_vectors).get(["cat", "dog"]).tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("name", ["fasttext_3_6", "fasttext_1_2"])
def test_from_gensim_matches_fasttext_subwords(name):
    vectors = pickle.loads(pickle.dumps(WordVectors.from_gensim(gensim_data.load_model(name))))
    expected = gensim_data.load_output(f"{name}.query_vectors")
    np.testing.assert_allclose(vectors.get(gensim_data.FASTTEXT_QUERY_WORDS), expected, atol=1e-7)
    assert not vectors.get("catlike", oov="ignore").any()


def test_from_spacy_copies_shared_rows():
    spacy = pytest.importorskip("spacy")
    nlp = spacy.blank("en")
    with pytest.raises(ValueError, match="no word vectors"):
        WordVectors.from_spacy(nlp)
    nlp.vocab.set_vector("cat", np.float32([1, 2]))
    nlp.vocab.set_vector("Dog", np.float32([3, 4]))
    nlp.vocab.vectors.add(nlp.vocab.strings.add("kitten"), row=0)
    actual = WordVectors.from_spacy(nlp).get(["kitten", "dog", "cat"])
    assert actual.tolist() == [[1, 2], [3, 4], [1, 2]]


@pytest.mark.parametrize(
    "changes",
    [
        {"alias_rows": np.int32([-2])},
        {"alias_rows": np.int32([2**30])},
        {"alias_rows": np.int32([])},
        {"alias_rows": np.uint16([0])},
        {"matrix": np.ones((1, 2), np.float32)},
        {"matrix": np.ones((2, 2))},
        {"ngram_column": 2},
        {"median_norm": 0.0},
        {"fasttext": {"min_n": 3, "max_n": 6, "n_buckets": 2, "first_row": 1}},
        {"tokenizer": {"definition": "", "token_rows": np.int32([2]), "restores_sigma": True}},
    ],
)
def test_from_record_rejects_inconsistent_fields(changes):
    fields = WordVectors(["Paris", "cat"], np.eye(2)).to_record()
    assert WordVectors.from_record(fields).get("paris").tolist() == [1, 0]
    with pytest.raises(InvalidRecordError):
        WordVectors.from_record(fields | changes)


def test_word_weights_from_record_rejects_wrong_length():
    fields = WordWeights(VECTORS.words, np.ones(len(WORDS) - 1), 1).to_record()
    with pytest.raises(InvalidRecordError):
        WordWeights.from_record(fields)


def test_most_similar_matches_brute_force():
    words, matrix = [f"w{i}" for i in range(50)], np.random.default_rng(0).normal(size=(50, 8))
    vectors, unit_vectors = (
        WordVectors(words, matrix),
        matrix / np.linalg.norm(matrix, axis=1)[:, None],
    )
    for query, negative, vector, excluded in [
        ("W3", (), unit_vectors[3], {3}),
        (["w1", "w2"], "w4", unit_vectors[1] + unit_vectors[2] - unit_vectors[4], {1, 2, 4}),
        (matrix[7], (), unit_vectors[7], set()),
    ]:
        cosines = cosine_similarity([vector], matrix)[0]
        expected = [row for row in np.argsort(-cosines) if row not in excluded][:5]
        result = vectors.most_similar(query, 5, negative=negative)
        assert result == [(words[row], pytest.approx(cosines[row], abs=1e-6)) for row in expected]


def test_most_similar_skips_zero_rows_and_keeps_tie_order():
    vectors = WordVectors(["a", "zero", "c", "b", "d"], [[1, 0], [0, 0], [2, 0], [3, 0], [-1, 0]])
    assert vectors.most_similar("a", 1) == [("c", 1)]
    assert vectors.most_similar("a", 99) == [("c", 1), ("b", 1), ("d", -1)]
    assert VECTORS.most_similar("houses", 1)[0][0] == "house"
    for query, message in [("zero", "is zero"), ([], "is zero"), ([1, 2, 3], "2 finite numbers")]:
        with pytest.raises(ValueError, match=message):
            vectors.most_similar(query)


@pytest.mark.parametrize("script", ["simplified", None])
@pytest.mark.parametrize("words", [["电脑", "运费", "еще"], ["電腦", "運費", "ещё"]])
def test_transform_matches_entries_in_either_script(tmp_path, words, script):
    path = tmp_path / "vectors.txt"
    path.write_text("".join(f"{word} {i}.5\n" for i, word in enumerate(words)), "utf-8")
    vectors = WordVectors.from_file(path, vocabulary=["电脑", "運費", "еще"])
    embedder = MeanEmbedder(vectors, oov="ignore", analyzer=Analyzer(script=script))
    rows = [[word] for word in ["电脑", "電腦", "运费", "運費", "ещё"]]
    assert embedder.fit_transform(rows).ravel().tolist() == [0.5, 0.5, 1.5, 1.5, 2.5]
