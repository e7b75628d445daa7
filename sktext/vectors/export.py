"""Writing word vectors in the layout that model2vec and sentence-transformers load."""

import json
import os
from pathlib import Path

import numpy as np

from ..text.characters import HAN_WORD
from ..text.normalization import Normalizer
from ..utils.io import open_atomic
from ..utils.validation import import_extra
from .tokenizer import HubTokenizer, get_token_ids, strip_markers
from .word_vectors import WordVectors

_MODULES = [
    {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{name}"}
    for index, (path, name) in enumerate([(".", "StaticEmbedding"), ("1_Normalize", "Normalize")])
]


def export_static_model(
    vectors: WordVectors, normalizer: Normalizer, directory: str | os.PathLike
) -> None:
    """Write a model whose mean of token vectors has the direction of the sum of word vectors."""
    safetensors, directory = import_extra("safetensors.numpy", "hub"), Path(directory)
    # Only an export has exactly these bytes, so another model2vec model is never overwritten.
    modules, modules_path = json.dumps(_MODULES).encode(), directory / "modules.json"
    is_export = modules_path.is_file() and modules_path.read_bytes() == modules
    if directory.is_dir() and any(directory.iterdir()) and not is_export:
        raise FileExistsError(f"{directory} contains other files. Export to an empty directory.")
    if vectors.tokenizer:
        definition, matrix = _convert_tokens(vectors, vectors.tokenizer, normalizer)
    else:
        definition, matrix = _convert_words(vectors, normalizer)
    config = {"model_type": "model2vec", "hidden_dim": vectors.n_dimensions, "normalize": True}
    files = {
        "modules.json": modules,
        "config.json": json.dumps(config | {"max_length": None}).encode(),
        "tokenizer.json": definition.encode(),
        "model.safetensors": safetensors.save({"embeddings": matrix}),
    }
    directory.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        with open_atomic(directory / name) as file:
            file.write(data)


def _convert_tokens(
    vectors: WordVectors, tokenizer: HubTokenizer, normalizer: Normalizer
) -> tuple[str, np.ndarray]:
    """Return the tokenizer and a row for each token id.

    The tokenizer sees raw text, so a cased token gets the vector of its normal form, and a Chinese
    token gets the vector that it has as a separate word.
    """
    matrix = vectors.matrix[tokenizer.token_rows]
    matrix[tokenizer.token_rows < 0] = 0
    words = {}
    for token, token_id in get_token_ids(json.loads(tokenizer.definition)).items():
        text, row = strip_markers(token), tokenizer.token_rows[token_id]
        is_cased_word = 0 <= row < len(vectors) and normalizer(text) != text
        if (is_cased_word and text.isalpha()) or (HAN_WORD.fullmatch(text) and token[0] != "#"):
            words[token_id] = normalizer(text)
    matrix[list(words)] = vectors.get(words.values(), oov="ignore")
    return tokenizer.definition, matrix


def _convert_words(vectors: WordVectors, normalizer: Normalizer) -> tuple[str, np.ndarray]:
    """Return a Unigram tokenizer of the words, which also segments Chinese, and its rows."""
    words = [word for word in vectors.words if word.isprintable() and not {" ", "▁"} & {*word}]
    words = [word for word in dict.fromkeys(normalizer(word) for word in words) if word]
    tokens = [word if HAN_WORD.fullmatch(word) else f"▁{word}" for word in words]
    # Words are in descending order of frequency, so Zipf's law estimates their probabilities.
    scores = (-np.log(10 * np.arange(1, len(tokens) + 3))).tolist()
    flags = {"NFKC": normalizer.normalize, "Lowercase": normalizer.lowercase}
    steps: list[dict] = [{"type": name} for name, is_set in flags.items() if is_set]
    steps.append({"type": "Replace", "pattern": {"Regex": r"[^\w']+"}, "content": " "})
    marker = {"replacement": "▁", "prepend_scheme": "always", "split": True}
    definition = dict.fromkeys(["truncation", "padding", "post_processor", "decoder"]) | {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Sequence", "normalizers": steps},
        "pre_tokenizer": {
            "type": "Sequence",
            "pretokenizers": [{"type": "WhitespaceSplit"}, {"type": "Metaspace", **marker}],
        },
        "model": {
            "type": "Unigram",
            "unk_id": 0,
            "vocab": list(zip(["[UNK]", "▁", *tokens], scores, strict=True)),
        },
    }
    matrix = np.vstack([np.zeros((2, vectors.n_dimensions), np.float32), vectors.get(words)])
    return json.dumps(definition, ensure_ascii=False), matrix
