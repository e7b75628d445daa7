"""Reading word2vec, GloVe and fastText ``.vec`` files directly into one matrix."""

import codecs
import io
import os
from contextlib import suppress
from typing import IO

import numpy as np
from tqdm.auto import tqdm

from ..text.spans import END, Spans, delimit, encode, take_spans
from ..text.vocabulary import Vocabulary, VocabularyBuilder
from . import _file_kernels as kernels
from .formats import describe_invalid_line, detect_layout, is_last_number_truncated, unquote_word
from .index import WordFilter, find_first_occurrences

_BUFFER_SIZE = 2**21  # also the limit on the size of a row
_MAX_BLOCK_ROWS = 2**13


class VectorFileReader:
    """Reads the distinct words among the first `limit` rows that pass `word_filter`."""

    def __init__(
        self,
        file: IO[bytes],
        path: str | os.PathLike,
        limit: int | None,
        word_filter: WordFilter | None,
    ) -> None:
        self.file, self.path, self.limit, self.word_filter = file, path, limit, word_filter
        # The bytes from `position` to `size` are unread. A spare byte is for a final newline.
        self.buffer = bytearray(_BUFFER_SIZE + 1)
        self.position = self.size = 0
        self.is_eof = self.ends_lines_with_cr = self.is_truncated = False
        self._refill_buffer()
        self.ends_lines_with_cr = b"\n" not in self.buffer
        self._translate_newlines()
        self.layout = detect_layout(bytes(self.buffer[: self.size]), path)
        self.position = self.layout.start
        self.line_number = 1 + self.buffer.count(b"\n", 0, self.position)
        self.n_rows = self.n_invalid_words = self.n_valid_words = 0
        self.first_invalid_word = b""
        self.words = VocabularyBuilder()
        self.matrix = np.empty((self._get_capacity(), self.layout.n_dimensions), np.float32)

    def read(self, verbose: int) -> tuple[Vocabulary, np.ndarray]:
        limits = [n for n in (self.limit, self.layout.n_words) if n is not None]
        n_expected = min(limits, default=None)
        with tqdm(total=n_expected, desc="Reading", unit=" words", disable=not verbose) as bar:
            while self.n_rows != n_expected:
                n_remaining = _MAX_BLOCK_ROWS if n_expected is None else n_expected - self.n_rows
                if n_rows := self._read_block(min(n_remaining, _MAX_BLOCK_ROWS)):
                    bar.update(n_rows)
                elif self.is_eof:
                    break
                else:
                    self._refill_buffer()
        if self.n_rows != self.limit:
            self._check_end()
        if self.n_invalid_words and self.n_invalid_words >= self.n_valid_words:
            raise ValueError(
                f"{self.path} is not in UTF-8: it has words such as {self.first_invalid_word!r}. "
                "Convert it, for example with iconv -f GBK -t UTF-8."
            )
        if not len(self.words):
            cause = "no vectors" if self.word_filter is None else "none of the words in vocabulary"
            raise ValueError(f"{self.path} contains {cause}. Check the path.")
        self.matrix.resize((len(self.words), self.layout.n_dimensions), refcheck=False)
        return self.words.build(), self.matrix

    def _get_capacity(self) -> int:
        """Return the header's row count if the file is large enough for it, and otherwise 0."""
        is_binary, n_dimensions, n_words, *_ = self.layout
        is_uncompressed = isinstance(getattr(self.file, "raw", None), io.FileIO)
        if n_words is None or not is_uncompressed or not os.path.isfile(self.path):
            return 0
        n_rows, size = min(n_words, self.limit or n_words), os.path.getsize(self.path)
        # A small file is read instead, to report the missing line.
        if self.is_eof:
            return 0
        if n_rows * n_dimensions * (4 if is_binary else 2) > size:
            raise ValueError(
                f"Line 1 of {self.path} declares {n_words:,} words of {n_dimensions} dimensions, "
                f"but the file has only {size:,} bytes. It is truncated: download it again."
            )
        return n_rows if self.word_filter is None else 0

    def _refill_buffer(self) -> None:
        n_unread = self.size - self.position
        if n_unread == _BUFFER_SIZE:
            raise self._make_error(f"is longer than {_BUFFER_SIZE:,} bytes, which is the limit")
        view = memoryview(self.buffer)
        view[:n_unread] = view[self.position : self.size]
        self.position, self.size = 0, n_unread
        while self.size < _BUFFER_SIZE and not self.is_eof:
            n_bytes = self.file.readinto(view[self.size : _BUFFER_SIZE])  # type: ignore[attr-defined]
            self.size, self.is_eof = self.size + n_bytes, not n_bytes
        self._translate_newlines()

    def _translate_newlines(self) -> None:
        if self.ends_lines_with_cr:
            self.buffer = self.buffer.replace(b"\r", b"\n")

    def _read_block(self, n_rows: int) -> int:
        size, n_dimensions = len(self.words), self.layout.n_dimensions
        if size == len(self.matrix):
            # In place: the allocator remaps a large array, and does not copy it.
            n_new = max(size // 8, 2**18 // n_dimensions)
            self.matrix.resize((size + n_new, n_dimensions), refcheck=False)
        out = self.matrix[size : size + n_rows]
        words = self._parse_rows(out)
        n_rows = len(words.starts)
        indices = self.word_filter(words).nonzero()[0] if self.word_filter else np.arange(n_rows)
        indices = indices[find_first_occurrences(self.words.add(take_spans(words, indices)), size)]
        if len(indices) < n_rows:
            out[: len(indices)] = out[indices]
        self.n_rows += n_rows
        return n_rows

    def _parse_rows(self, out: np.ndarray) -> Spans:
        data, bounds = np.frombuffer(self.buffer, np.uint8), np.empty((2, len(out)), np.int64)
        if self.layout.is_binary:
            self.position, n_rows = kernels.parse_binary(
                data[: self.size], self.position, out.view(np.uint8), bounds
            )
            if not (is_finite := np.isfinite(out[:n_rows])).all():
                self.line_number += int(is_finite.all(axis=1).argmin())
                raise self._make_error("contains NaN or infinity")
            self.line_number += n_rows
        else:
            if self.is_eof and self.buffer[self.size - 1] != ord("\n"):
                self.is_truncated = is_last_number_truncated(
                    bytes(self.buffer[: self.size][-4096:])
                )
                self.buffer[self.size], self.size = ord("\n"), self.size + 1
            end = self.buffer.rfind(b"\n", 0, self.size) + 1
            self.position, n_rows, n_lines, is_invalid = kernels.parse_text(
                data[:end], self.position, out, bounds
            )
            self.line_number += n_lines
            if is_invalid:
                line = bytes(self.buffer[self.position : self.buffer.index(b"\n", self.position)])
                raise self._make_error(describe_invalid_line(line, self.layout.n_dimensions))
        return self._copy_words(data, bounds[0, :n_rows], bounds[1, :n_rows])

    def _copy_words(self, data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Spans:
        sizes = ends - starts
        new_ends = (sizes + 1).cumsum() - 1
        text = np.empty(sizes.sum() + len(sizes), np.uint8)
        kernels.copy_words(data, starts, ends, text)
        is_quoted = (data[starts] == ord('"')) & (data[ends - 1] == ord('"')) & (sizes > 2)
        if self.layout.is_binary or not is_quoted.any():
            with suppress(UnicodeDecodeError):
                codecs.utf_8_decode(text.data, "strict", True)
                lead_bytes = (text >= 0xC0).nonzero()[0]
                self.n_valid_words += len(np.unique(new_ends.searchsorted(lead_bytes)))
                text[new_ends] = END
                return Spans(text, new_ends - sizes, new_ends)
        words = [bytes(self.buffer[i:j]) for i, j in zip(starts, ends, strict=True)]
        if not self.layout.is_binary:
            words = [unquote_word(word, self.layout.quotes_all_words) for word in words]
        return delimit(encode(list(map(self._decode_word, words))))

    def _decode_word(self, word: bytes) -> str:
        """Decode invalid bytes as surrogates, so that the word equals no valid word."""
        try:
            # word2vec truncates long words at a byte count, possibly inside a character.
            prefix, _ = codecs.utf_8_decode(word, "strict", False)
            self.n_valid_words += not prefix.isascii()
        except UnicodeDecodeError:
            self.n_invalid_words += 1
            self.first_invalid_word = self.first_invalid_word or word
        return word.decode("utf-8", "surrogateescape")

    def _check_end(self) -> None:
        if self.is_truncated:
            self.line_number -= 1
            raise self._make_error("has no newline, and its last number is truncated")
        n_words = self.layout.n_words
        if n_words is None:
            return
        if self.n_rows < n_words:
            raise self._make_error(
                f"is missing: the file is truncated after {self.n_rows:,} of the "
                f"{n_words:,} words that its header declares"
            )
        self._refill_buffer()
        if self.buffer[: self.size].strip():
            raise self._make_error(f"comes after the {n_words:,} words that the header declares")

    def _make_error(self, cause: str) -> ValueError:
        return ValueError(
            f"Line {self.line_number} of {self.path} {cause}. Correct it, or download it again."
        )
