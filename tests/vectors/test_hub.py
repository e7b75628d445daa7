import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file
from sklearn.preprocessing import normalize
from tokenizers import Tokenizer

from sktext import Corpus, MeanEmbedder, PowerMeanEmbedder, WordVectors
from sktext.vectors import tokenizer as tokenizer_module
from tests.contract import TEXTS

requires_hub = pytest.mark.skipif(os.environ.get("SKTEXT_HUB") != "1", reason="set SKTEXT_HUB=1")

STEMS = ["a", "b", "c", "ab", "bc", "cab", "abc", "'", "猫", "猫猫"]
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
WORDPIECES = ["[UNK]", *STEMS, *(f"##{stem}" for stem in STEMS[1:6])]
UNIGRAMS = ["[UNK]", "▁", *STEMS, *(f"▁{stem}" for stem in STEMS[1:6])]
MERGED = ["[UNK]", "Ġ", "a", "b", "c", "'", "Ġa", "bc", "Ġab"]


def assign_ids(tokens):
    return {token: i for i, token in enumerate(tokens)}


MODELS = {
    "WordPiece": (
        {"type": "BertPreTokenizer"},
        {
            "vocab": assign_ids(WORDPIECES),
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    ),
    "Unigram": (
        METASPACE,
        {"vocab": [[token, -1 - i**1.3 % 3] for i, token in enumerate(UNIGRAMS)], "unk_id": 0},
    ),
    "BPE": (
        BYTES,
        {"vocab": assign_ids(MERGED), "merges": ["Ġ a", "b c", "Ġa b"], "unk_token": "[UNK]"},
    ),
}
MATRIX = np.random.default_rng(0).normal(size=(20, 4)).astype(np.float32)


def write_model(directory, kind="WordPiece", tensors=None, normalizer=None):
    directory.mkdir(exist_ok=True)
    pre_tokenizer, model = MODELS[kind]
    definition = dict.fromkeys(["truncation", "padding", "post_processor", "decoder"]) | {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": normalizer,
        "pre_tokenizer": pre_tokenizer,
        "model": {"type": kind, **model},
    }
    (directory / "tokenizer.json").write_text(json.dumps(definition))
    save_file(tensors or {"embeddings": MATRIX}, directory / "model.safetensors")
    return directory


def sum_token_rows(tokenizer_path, matrix, words):
    """Return zero for a word with an unknown token, and skip the bare word-start marker."""
    definition = json.loads(tokenizer_path.read_text("utf-8"))
    tokenizer = Tokenizer.from_str(json.dumps(definition | {"padding": None}))
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    sums = np.zeros((len(words), matrix.shape[1]))
    for row, word in zip(sums, words, strict=True):
        ids = tokenizer.encode(" " + word, add_special_tokens=False).ids
        if not {"[UNK]", "<unk>"} & set(map(tokenizer.id_to_token, ids)):
            row += matrix[[i for i in ids if tokenizer.id_to_token(i) not in ("▁", "Ġ")]].sum(
                axis=0
            )
    return sums


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize(
    "normalizer", [None, {"type": "Replace", "pattern": {"String": "c"}, "content": "b"}]
)
def test_from_pretrained_sums_token_rows(tmp_path, kind, normalizer):
    vectors = WordVectors.from_pretrained(write_model(tmp_path, kind, normalizer=normalizer))
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice([*"abcabcabc猫'z"], size)) for size in rng.integers(1, 9, 1500)]
    words += ["b" * 24, "b" * 25, "b" * 70]
    expected = sum_token_rows(tmp_path / "tokenizer.json", MATRIX, words)
    np.testing.assert_allclose(vectors.get(words, oov="ignore"), expected, atol=1e-3)
    np.testing.assert_array_equal(vectors.get(vectors.words), vectors.matrix[: len(vectors)])
    unknown = vectors.get(["az", "azz", "a\ud800", "", "a\0a"])
    assert len(np.unique(unknown, axis=0)) == 5
    assert unknown.all()


@pytest.mark.parametrize("max_words", [50, 10**6])
def test_subword_cache_is_consistent_across_threads(tmp_path, monkeypatch, max_words):
    monkeypatch.setattr(tokenizer_module, "_MAX_CACHED_WORDS", max_words)
    vectors, rng = WordVectors.from_pretrained(write_model(tmp_path)), np.random.default_rng(0)
    words = ["".join(rng.choice([*"abcabcz"], size)) for size in rng.integers(1, 7, 600)]
    expected = sum_token_rows(tmp_path / "tokenizer.json", MATRIX, words)
    batches = [rng.integers(len(words), size=size) for size in rng.integers(1, 400, 60)]
    with ThreadPoolExecutor(6) as pool:
        results = pool.map(lambda ids: vectors.get([words[i] for i in ids], oov="ignore"), batches)
    for ids, result in zip(batches, results, strict=True):
        np.testing.assert_allclose(result, expected[ids], atol=1e-4)


@pytest.mark.parametrize("oov", ["subword", "ignore"])
def test_pooling_treats_subwords_as_one_token(tmp_path, oov):
    vectors = WordVectors.from_pretrained(write_model(tmp_path))
    words = ["a", "abcbc", "abcbc", "a'b", "zz"]
    kept = vectors.get(words if oov == "subword" else words[:-1])
    mean = MeanEmbedder(vectors, weighting={"abcbc": 3}, oov=oov).fit_transform([words])
    np.testing.assert_allclose(mean[0], np.average(kept, 0, [1, 3, 3, 1, 1][: len(kept)]), 1e-5)
    long = MeanEmbedder(vectors).fit_transform(["b" * 20])
    np.testing.assert_allclose(long[0], vectors.get("b" * 20), 1e-5)
    maximum = PowerMeanEmbedder(vectors, powers=[np.inf], oov=oov).fit_transform([words])
    np.testing.assert_array_equal(maximum[0], kept.max(axis=0))


def test_from_pretrained_reads_model_layouts(tmp_path):
    mapping, weights = np.arange(20) % 3, np.arange(20, dtype=np.float32)
    layouts = [
        ("", {"bert.embeddings.word_embeddings.weight": MATRIX, "other": MATRIX * 2}, MATRIX[1]),
        ("0_StaticEmbedding", {"embedding.weight": MATRIX.astype(np.float16) * 3}, MATRIX[1] * 3),
        ("", {"embeddings": MATRIX[:3], "mapping": mapping, "weights": weights + 1}, MATRIX[1] * 2),
    ]
    for i, (subdirectory, tensors, expected) in enumerate(layouts):
        (directory := tmp_path / str(i)).mkdir()
        write_model(directory / subdirectory, tensors=tensors)
        np.testing.assert_allclose(
            WordVectors.from_pretrained(str(directory)).get("a"), expected, 2e-3
        )


def test_pickled_vectors_need_neither_directory_nor_torch(tmp_path):
    vectors = WordVectors.from_pretrained(write_model(tmp_path / "model"))
    shutil.rmtree(tmp_path / "model")
    code = (
        "import pickle, sys; vectors = pickle.load(sys.stdin.buffer);"
        "print(vectors.get(['abcb', 'a\\'b']).tolist(), 'torch' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", code], input=pickle.dumps(vectors), stdout=-1)
    expected = vectors.get(["abcb", "a'b"]).tolist()
    assert run.stdout.decode().strip() == f"{expected} False"


def test_from_pretrained_rejects_invalid_model(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"tokenizer\.json"):
        WordVectors.from_pretrained(tmp_path)
    for tensors, message in (
        ({"x": MATRIX}, "no token embeddings"),
        ({"embeddings": MATRIX[:3]}, "rows"),
    ):
        with pytest.raises(ValueError, match=message):
            WordVectors.from_pretrained(write_model(tmp_path, tensors=tensors))
    for name, message in (
        ("model.safetensors", "safetensors is corrupt"),
        ("tokenizer.json", "json is corrupt"),
    ):
        (tmp_path / name).write_text("<html>")
        with pytest.raises(ValueError, match=message):
            WordVectors.from_pretrained(tmp_path)


@requires_hub
@pytest.mark.parametrize("name", ["all-MiniLM-L6-v2", "paraphrase-multilingual-MiniLM-L12-v2"])
def test_from_pretrained_matches_real_model(name):
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    name = f"sentence-transformers/{name}"
    vectors = WordVectors.from_pretrained(name)
    with safe_open(hf_hub_download(name, "model.safetensors"), "np") as file:
        matrix = file.get_tensor("embeddings.word_embeddings.weight")
    words = Corpus([*TEXTS, "Don't tokenize antidisestablishmentarians 1000000 मेरा"]).words
    words = [*words.vocabulary, "Paris"]
    # The English model has only the traditional form of this character.
    spellings = {"爱": "愛"} if "all-MiniLM" in name else {}
    tokenizer_path = Path(hf_hub_download(name, "tokenizer.json"))
    expected = sum_token_rows(tokenizer_path, matrix, [spellings.get(w, w) for w in words])
    np.testing.assert_allclose(vectors.get(words, oov="ignore"), expected, atol=1e-6)


def write_wordpiece_model(directory, tokens, added_tokens=()):
    """Write a cased model whose matrix is the identity, in the order of the arguments."""
    size = len(tokens) + len(added_tokens)
    write_model(directory, tensors={"embeddings": np.eye(size, dtype=np.float32)})
    definition = json.loads((directory / "tokenizer.json").read_text())
    definition["model"]["vocab"] = assign_ids(tokens)
    options = dict.fromkeys(["single_word", "lstrip", "rstrip", "special"], False)
    definition["added_tokens"] = [
        {"id": token_id, "content": token, "normalized": True, **options}
        for token_id, token in enumerate(added_tokens, len(tokens))
    ]
    (directory / "tokenizer.json").write_text(json.dumps(definition))
    return directory


def test_from_pretrained_reads_sharded_bfloat16(tmp_path):
    write_model(tmp_path, tensors={"model.embed_tokens.weight": MATRIX.astype(ml_dtypes.bfloat16)})
    (tmp_path / "model.safetensors").rename(tmp_path / "model-2.safetensors")
    shards = {"lm_head.weight": "model-1.safetensors"}
    shards["model.embed_tokens.weight"] = "model-2.safetensors"
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    np.testing.assert_allclose(WordVectors.from_pretrained(tmp_path).get("a"), MATRIX[1], 2**-8)


def test_transform_reaches_rows_of_cased_tokens(tmp_path):
    tokens = ["[UNK]", "Paris", "heißt", "λόγος", "US", "us", "par", "##is", "λόγο", "##υς", "##υσ"]
    tokens.append("電腦")
    vectors = WordVectors.from_pretrained(write_wordpiece_model(tmp_path, tokens))
    embeddings = MeanEmbedder(vectors).fit_transform(
        ["Paris", "heißt", "λόγος", "US", "λόγους", "电脑"]
    )
    assert [row.nonzero()[0].tolist() for row in embeddings] == [[1], [2], [3], [5], [8, 9], [11]]


def test_transform_merges_multi_word_tokens(tmp_path):
    tokens, phrases = ["[UNK]", "new", "york", "city"], ["new york", "new york city", "york new"]
    vectors = WordVectors.from_pretrained(write_wordpiece_model(tmp_path, tokens, phrases))
    texts = ["New York", "new new york city", "city new", "york", "new york new", ""]
    embeddings = MeanEmbedder(vectors).fit_transform(texts)
    expected = [[4], [1, 5], [1, 3], [2], [1, 4], []]
    assert [row.nonzero()[0].tolist() for row in embeddings] == expected
    assert vectors.get("new york").argmax() == 4
    cased = MeanEmbedder(vectors).fit(texts).transform([["New", "YORK"]])
    assert cased.nonzero()[1].tolist() == [4]


@requires_hub
def test_transform_reaches_cased_rows_of_real_model():
    vectors = WordVectors.from_pretrained(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    )
    words = ["Paris", "heißt", "λόγος"]
    expected = vectors.matrix[vectors.words.find(words)]
    embeddings = MeanEmbedder(vectors).fit_transform(words)
    np.testing.assert_allclose(normalize(embeddings), normalize(expected), atol=1e-6)
