"""Sentence encoders from other libraries, behind one validated and cached interface."""

import json
import os
import threading
import weakref
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from xxhash import xxh3_128_digest

from ..utils.cloning import clone_with_shared
from ..utils.immutable import Immutable
from ..utils.parallel import track_progress
from ..utils.records import Fields, require_type
from ..utils.validation import check_option, import_extra
from .tokenizer import get_token_ids

PROMPTS = (None, "query", "document")

_CACHE_BYTES = 2**28  # for each model
_ENTRY_BYTES = 256  # the overhead of one cached vector
_BATCH_TEXTS = 1024
# The attributes of a SentenceTransformer that change its output.
_MODEL_SETTINGS = ("prompts", "default_prompt_name", "max_seq_length", "truncate_dim")


class TextEncoder(Immutable):
    """A sentence encoder that all clones of an estimator share.

    Outputs are validated, and up to 256 MB of them are cached for each model and process, so the
    folds and candidates of a grid search encode each text once. Changed torch parameters or model
    files invalidate the cache; any other object must always return the same vector for a text.

    Parameters
    ----------
    model : str, Path or object
        The hub name or directory of a sentence-transformers model, which requires the extra
        ``distill`` and runs on a GPU if there is one, or any object with ``encode(texts)``.
    revision : str, default=None
        A branch, tag or commit of a hub model.
    """

    model: Any
    revision: str | None

    def __init__(self, model: Any, *, revision: str | None = None) -> None:
        if not is_encoder(model):
            raise ValueError(
                "An encoder must be the hub name or directory of a sentence-transformers model, or "
                f"an object with encode(texts); got {repr(model)[:60]}."
            )
        self._set(model=model, revision=revision)

    def __repr__(self) -> str:
        model = repr(self.model) if self.is_storable else f"<{type(self.model).__name__}>"
        return f"TextEncoder({model}{f', revision={self.revision!r}' if self.revision else ''})"

    @property
    def is_storable(self) -> bool:
        """Whether `save` can store the model, by its name and revision or by its directory."""
        return isinstance(self.model, str | os.PathLike)

    def encode(
        self, texts: Sequence[str], *, prompt: str | None = None, verbose: int = 0
    ) -> np.ndarray:
        """Return the model's vectors, without normalizing them.

        Parameters
        ----------
        texts : sequence of str
        prompt : {"query", "document"}, default=None
            Call the model's ``encode_query`` or ``encode_document``, if it has that method.
        verbose : int, default=0
            Show a progress bar.

        Returns
        -------
        ndarray of float32, of shape (n_texts, n_dimensions), or (0, 0) for no texts
        """
        check_option("prompt", prompt, PROMPTS)
        model, cache = self._backend
        method = f"encode_{prompt}" if hasattr(model, f"encode_{prompt}") else "encode"
        keys = [xxh3_128_digest(f"{method} {t}".encode("utf-8", "surrogatepass")) for t in texts]
        vectors = cache.get_vectors(keys)
        # Texts of similar length share a batch, which minimizes a transformer's padding.
        pending = {key: text for key, text in zip(keys, texts, strict=True) if key not in vectors}
        order = sorted(pending, key=lambda key: -len(pending[key]))
        for start in track_progress(range(0, len(order), _BATCH_TEXTS), verbose, "Encoding"):
            batch_keys = order[start : start + _BATCH_TEXTS]
            batch = [pending[key] for key in batch_keys]
            matrix = check_encoder_output(getattr(model, method)(batch), len(batch), repr(self))
            new_vectors = dict(zip(batch_keys, map(np.copy, matrix), strict=True))
            cache.add_vectors(new_vectors, repr(self))
            vectors |= new_vectors
        return np.array([vectors[key] for key in keys]) if keys else np.empty((0, 0), np.float32)

    def get_token_embeddings(self) -> tuple[str, np.ndarray] | None:
        """Return the ``tokenizer.json`` and the input embeddings of a torch model, or None.

        :meta private:
        """
        model = self._backend[0]
        tokenizer = getattr(model, "tokenizer", None)
        tokenizer = getattr(tokenizer, "backend_tokenizer", tokenizer)
        if tokenizer is None or not hasattr(tokenizer, "to_str"):
            return None
        definition = tokenizer.to_str()
        n_tokens = max(get_token_ids(json.loads(definition)).values()) + 1
        for parameter in _get_torch_parameters(model):
            if parameter.ndim == 2 and len(parameter) >= n_tokens:
                return definition, parameter.detach().float().cpu().numpy()
        return None

    @cached_property
    def _backend(self) -> tuple[Any, _VectorCache]:
        model = self.model
        if self.is_storable:
            files = sorted(Path(model).rglob("*")) if os.path.isdir(model) else []
            versions = tuple((path, path.stat().st_mtime_ns) for path in files)
            model = _load_model(os.fspath(model), self.revision, versions)
        return model, _get_cache(model)

    def to_record(self) -> Fields:
        """:meta private:"""
        return {"model": self.model, "revision": self.revision}

    @classmethod
    def from_record(cls, fields: Fields) -> Self:
        """:meta private:"""
        require_type(os.fspath(fields["model"]), str)
        return cls(**fields)


class SharedEncoderMixin:
    """Clones share a parameter that has ``encode``, which `clone` would otherwise deep-copy."""

    def __sklearn_clone__(self) -> Self:
        parameters = self.get_params(deep=False)  # type: ignore[attr-defined]
        names = [name for name, value in parameters.items() if is_encoder(value)]
        return clone_with_shared(self, names, SharedEncoderMixin)


def is_encoder(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) or callable(getattr(value, "encode", None))


def as_encoder(value: Any) -> TextEncoder:
    """Return the encoder to keep in `fit`. A hub model is pinned to its current commit."""
    source = value if isinstance(value, TextEncoder) else TextEncoder(value)
    if not source.is_storable or os.path.isdir(source.model):
        return TextEncoder(source.model)
    name, commit = _resolve_commit(os.fspath(source.model), source.revision)
    return TextEncoder(name, revision=commit)


def check_encoder_output(output: Any, n_texts: int, name: str) -> np.ndarray:
    """Return `output` as a finite float32 matrix with `n_texts` rows."""
    if hasattr(output, "detach"):  # a torch tensor, which may be on a GPU or in bfloat16
        output = output.detach().float().cpu()
    try:
        with np.errstate(over="ignore"):
            matrix = np.asarray(output, np.float32)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The vectors from {name} are not a matrix of numbers: {error}") from None
    if matrix.ndim != 2 or len(matrix) != n_texts or not matrix.shape[1]:
        raise ValueError(
            f"The vectors from {name} must have the shape ({n_texts}, n_dimensions), one row for "
            f"each text; got {matrix.shape}."
        )
    if not (is_finite := np.isfinite(matrix).all(axis=1)).all():
        raise ValueError(
            f"The vectors from {name} contain NaN or infinity for {(~is_finite).sum()} of "
            f"{n_texts} texts. Remove those texts, or run the model in higher precision."
        )
    return matrix


class _VectorCache:
    """The most recently used vectors of one model. It is safe to share between threads."""

    def __init__(self, fingerprint: Hashable) -> None:
        self.fingerprint, self._lock, self._n_dimensions = fingerprint, threading.Lock(), 0
        self._vectors: OrderedDict[bytes, np.ndarray] = OrderedDict()

    def get_vectors(self, keys: list[bytes]) -> dict[bytes, np.ndarray]:
        with self._lock:
            found = {key: self._vectors[key] for key in keys if key in self._vectors}
            for key in found:
                self._vectors.move_to_end(key)
        return found

    def add_vectors(self, vectors: dict[bytes, np.ndarray], name: str) -> None:
        n_dimensions = len(next(iter(vectors.values())))
        with self._lock:
            if self._n_dimensions not in (0, n_dimensions):
                raise ValueError(
                    f"The vectors from {name} must all have one shape; got {self._n_dimensions} "
                    f"dimensions, and then {n_dimensions}."
                )
            self._n_dimensions = n_dimensions
            self._vectors.update(vectors)
            while len(self._vectors) * (4 * n_dimensions + _ENTRY_BYTES) > _CACHE_BYTES:
                self._vectors.popitem(last=False)


_caches: dict[int, _VectorCache] = {}  # by the id of a live model


def _get_torch_parameters(model: Any) -> Iterable[Any]:
    return model.parameters() if hasattr(model, "named_modules") else ()


def _get_cache(model: Any) -> _VectorCache:
    checksums = [float(tensor.detach().float().sum()) for tensor in _get_torch_parameters(model)]
    settings = [getattr(model, name, None) for name in _MODEL_SETTINGS]
    cache = _caches.get(id(model))
    if cache is None or cache.fingerprint != repr([checksums, settings]):
        cache = _VectorCache(repr([checksums, settings]))
        with suppress(TypeError):  # without weak references, the cache belongs to one encoder
            weakref.finalize(model, _caches.pop, id(model), None)
            _caches[id(model)] = cache
    return cache


@lru_cache(maxsize=16)
def _resolve_commit(name: str, revision: str | None) -> tuple[str, str]:
    hub, cause = import_extra("huggingface_hub", "distill"), None
    errors = import_extra("huggingface_hub.errors", "distill")
    for repository in [name] if "/" in name else [f"sentence-transformers/{name}", name]:
        for file_name in ("modules.json", "config.json"):
            try:
                path = hub.hf_hub_download(repository, file_name, revision=revision)
                return repository, Path(path).parent.name
            except (OSError, ValueError, errors.EntryNotFoundError) as error:
                cause = cause or error
    raise FileNotFoundError(
        f"Found no model {name!r}{f' at revision {revision!r}' if revision else ''}, as a "
        "directory or on the Hugging Face hub. Check the name and the connection."
    ) from cause


@lru_cache(maxsize=2)
def _load_model(name: str, revision: str | None, file_versions: tuple) -> Any:
    library = import_extra("sentence_transformers", "distill")
    try:
        return library.SentenceTransformer(name, revision=revision)
    except (OSError, ValueError) as error:
        raise ValueError(f"{name!r} is not a sentence-transformers model: {error}") from error
