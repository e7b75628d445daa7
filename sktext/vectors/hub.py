"""The token embeddings and the tokenizer of a Hugging Face model, read without torch."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..text.vocabulary import Vocabulary
from ..utils.validation import import_extra
from .spelling import allocate_matrix, multiply_rows, normalize_rows
from .tokenizer import HubTokenizer, arrange_tokens

_SUBDIRECTORIES = ("", "0_StaticEmbedding/", "0_Transformer/")
# The names in model2vec, static sentence-transformers, and then the families of transformers.
_TENSOR_NAMES = (
    "embeddings",
    "embedding.weight",
    "word_embeddings.weight",
    "tok_embeddings.weight",
    "embed_tokens.weight",
    "shared.weight",
    "wte.weight",
)
_BLOCK_ROWS = 4096


def read_model(
    name: str | os.PathLike, revision: str | None
) -> tuple[HubTokenizer, Vocabulary, np.ndarray]:
    """Return the tokenizer, the words that are one token, and the embedding matrix."""
    safetensors = import_extra("safetensors", "hub")
    import_extra("tokenizers", "hub")
    import_extra("ml_dtypes", "hub")  # registers bfloat16 with NumPy
    tokenizer_path, weights_path = _find_files(name, partial(_fetch_file, name, revision))
    try:
        layout = arrange_tokens(tokenizer_path.read_text("utf-8-sig"))
    except Exception as error:  # the library raises nothing more specific
        raise ValueError(f"{tokenizer_path} is corrupt ({error}). Download it again.") from error
    tokenizer, words, row_tokens, n_aliases = layout
    try:
        with safetensors.safe_open(weights_path, "np") as file:
            matrix = _read_matrix(file, row_tokens, weights_path)
    except safetensors.SafetensorError as error:
        raise ValueError(f"{weights_path} is corrupt ({error}). Download it again.") from error
    # An alias keeps the norm of its subwords' sum, which gives rare words more weight.
    rows = np.arange(len(words) - n_aliases, len(words))
    subwords = tokenizer.tokenize_words(words.take(rows), np.full(n_aliases, -1, np.int32))
    norms = np.linalg.norm(multiply_rows(subwords, np.arange(n_aliases), matrix), axis=1)
    matrix[rows[norms > 0]] = normalize_rows(matrix[rows[norms > 0]], 1) * norms[norms > 0, None]
    return tokenizer, words, matrix


def _fetch_file(name: str | os.PathLike, revision: str | None, file_name: str) -> Path | None:
    if os.path.exists(name) or isinstance(name, os.PathLike):
        return path if (path := Path(name, file_name)).is_file() else None
    hub, errors = (import_extra(f"huggingface_hub{suffix}", "hub") for suffix in ("", ".errors"))
    try:
        return Path(hub.hf_hub_download(name, file_name, revision=revision))
    except errors.EntryNotFoundError, errors.HFValidationError:
        return None


def _find_files(name: str | os.PathLike, fetch: Callable[[str], Path | None]) -> tuple[Path, Path]:
    """Return the tokenizer file, and the one weights file that contains the embeddings."""
    for prefix in _SUBDIRECTORIES:
        if tokenizer := fetch(f"{prefix}tokenizer.json"):
            weights = fetch(f"{prefix}model.safetensors")
            if not weights and (index := fetch(f"{prefix}model.safetensors.index.json")):
                try:
                    shards = json.loads(index.read_text("utf-8-sig"))["weight_map"]
                except (ValueError, LookupError, TypeError) as error:
                    raise ValueError(f"{index} is corrupt. Download it again.") from error
                weights = fetch(prefix + shards[_find_tensor_name(list(shards), index)])
            if weights:
                return tokenizer, weights
    raise FileNotFoundError(
        f"Found no tokenizer.json and model.safetensors, or its shards, for {os.fspath(name)!r}. "
        "Pass a directory or the name of a Hugging Face model that has both, and check the "
        "connection. For a file of word vectors, use WordVectors.from_file."
    )


def _find_tensor_name(keys: list[str], path: Path) -> str:
    matches = [key for name in _TENSOR_NAMES for key in keys if f".{key}".endswith(f".{name}")]
    if not matches:
        raise ValueError(f"{path} has no token embeddings among {keys[:5]}. Use a text model.")
    return matches[0]


def _read_matrix(file: Any, row_tokens: np.ndarray, path: Path) -> np.ndarray:
    keys = list(file.keys())
    embeddings = file.get_tensor(_find_tensor_name(keys, path))
    # model2vec can share rows between tokens, and store a weight for each token.
    rows = file.get_tensor("mapping") if "mapping" in keys else np.arange(len(embeddings))
    weights = file.get_tensor("weights") if "weights" in keys else np.ones(len(rows), np.float32)
    if (n_tokens := row_tokens.max() + 1) > min(len(rows), len(weights)):
        raise ValueError(
            f"The tokenizer has {n_tokens:,} tokens, but the embeddings in {path} have "
            f"{len(rows):,} rows. Use both files from one model."
        )
    matrix = allocate_matrix(len(row_tokens), embeddings.shape[1])
    for start in range(0, len(row_tokens), _BLOCK_ROWS):
        tokens, block = row_tokens[start : start + _BLOCK_ROWS], matrix[start:][:_BLOCK_ROWS]
        block[:] = embeddings[rows[tokens]]
        block *= weights[tokens, None].astype(np.float32)
    return matrix
