import bz2
import gzip
import hashlib
import lzma
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sktext import Corpus, WordVectors
from tests.oracles import gensim_data

WORDS, MATRIX = ["cat", "猫", "Dog"], np.array([[1, -2.5], [0.1, 3e-5], [7, 0]], np.float32)
ROWS = "cat 1 -2.5\n猫 0.1 3e-05\nDog 7 0\n".encode()
TEXT = b"3 2\n" + ROWS


def serialize_binary(words=WORDS, matrix=MATRIX, end=b"\n"):
    words = [word.encode() if isinstance(word, str) else word for word in words]
    rows = (w + b" " + row.tobytes() + end for w, row in zip(words, matrix, strict=True))
    return b"%d %d\n" % matrix.shape + b"".join(rows)


@pytest.fixture(scope="module")
def load_vectors(tmp_path_factory):
    directory = tmp_path_factory.mktemp("vectors")

    def load_vectors(data, name="vectors", **options):
        (directory / name).write_bytes(data)
        return WordVectors.from_file(directory / name, **options)

    return load_vectors


FORMATS = {
    "word2vec.txt": TEXT,
    "glove.txt": ROWS,
    "word2vec.bin": serialize_binary(),
    "no-newlines.bin": serialize_binary(end=b""),
    "fasttext.vec": TEXT.replace(b"\n", b" \n"),
    "bom.txt": b"\xef\xbb\xbf" + TEXT,
    "bom-glove.txt": b"\xef\xbb\xbf" + ROWS,
    "crlf.txt": TEXT.replace(b"\n", b"\r\n"),
    "cr.txt": TEXT.replace(b"\n", b"\r"),
    "tabs.txt": TEXT.replace(b" ", b"\t"),
    "indented.txt": b" " + TEXT.replace(b" ", b"  ").replace(b"\n", b"\n "),
    "blank-lines.txt": b"\n" + TEXT.replace(b"\n", b"\n\n"),
    "no-final-newline.txt": ROWS[:-1],
    "number-formats.txt": "cat +1. -25E-1\n猫 .1 0.00003\nDog 7e+0 -0\n".encode(),
    "a.txt.gz": gzip.compress(TEXT),
    "a.bin.gz": gzip.compress(serialize_binary()),
    "a.txt.bz2": bz2.compress(ROWS),
    "a.txt.xz": lzma.compress(TEXT),
}


@pytest.mark.parametrize("name", FORMATS)
def test_from_file_detects_format(load_vectors, name):
    vectors = load_vectors(FORMATS[name], name)
    assert list(vectors.words) == WORDS
    np.testing.assert_array_equal(vectors.matrix, MATRIX)


def test_from_file_selects_zip_member(tmp_path):
    path = tmp_path / "glove.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.txt", ROWS)
        archive.writestr("__MACOSX/._a.txt", "")
    assert list(WordVectors.from_file(path).words) == WORDS
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.txt", "b 1 2 3")
    with pytest.raises(ValueError, match=r"a\.txt.*b\.txt.*member"):
        WordVectors.from_file(path)
    assert WordVectors.from_file(path, member="b.txt").matrix.tolist() == [[1, 2, 3]]


@pytest.mark.parametrize("header", ["", "7 2\n"])
def test_from_file_accepts_whitespace_in_words(load_vectors, header):
    words = [". . .", "win 7", "cat", "\xa0", "a\u3000b", "42", " "]
    vectors = load_vectors(
        (header + "".join(f"{word} {i} 2\n" for i, word in enumerate(words))).encode()
    )
    assert list(vectors.words) == words
    assert vectors.matrix.tolist() == [[i, 2] for i in range(7)]


def test_from_file_keeps_first_duplicate(load_vectors):
    vectors = load_vectors(b"4 1\na 1\nb 2\na 3\nc 4\n")
    assert vectors.get(["a", "b", "c"]).tolist() == [[1], [2], [4]]


def test_from_file_keeps_truncated_word_distinct(load_vectors):
    vectors = load_vectors(serialize_binary(["中文".encode()[:-1], "中", "中\ufffd"]))
    assert len(list(vectors.words)) == 3
    np.testing.assert_array_equal(vectors.get(["中", "中\ufffd"]), MATRIX[1:])


def test_from_file_applies_limit_and_vocabulary(load_vectors):
    assert list(load_vectors(TEXT, limit=2).words) == WORDS[:2]
    assert list(load_vectors(serialize_binary()[:-3], limit=2).words) == WORDS[:2]
    assert list(load_vectors(ROWS, limit=9).words) == WORDS
    for vocabulary in ({"dog", "CAT", "bird"}, Corpus(["A dog and a cat"])):
        np.testing.assert_array_equal(
            load_vectors(TEXT, vocabulary=vocabulary).matrix, MATRIX[[0, 2]]
        )
    with pytest.raises(ValueError, match="none of the words"):
        load_vectors(TEXT, vocabulary=["bird"])
    with pytest.raises(ValueError, match="list of words"):
        load_vectors(TEXT, vocabulary="cat")


INVALID_FILES = {
    "Line 3 .* has 1 numbers": b"2 2\na 1 2\nb 1\n",
    "Line 3 .* has 3 numbers": b"3 2\na 1.0 2.0\nb 1.0 2.0 3.0\nc 1.0 2.0\n",
    "Line 2 .* has 4 numbers": b"a 1 2\nb 1 -2.5e-1 3 4\nc 1 2\n",
    "Line 2 .* has 1 numbers": b"a 1 2\nb 1\n",
    "Line 1 .* has 1 numbers": b"a 1\nb 1 2\nc 1 2\n",
    "Line 3 .*'nan'": b"a 1 2\n\nb nan 2\n",
    "Line 2 .*'1e39'": b"a 1 2\nb 1e39 2\n",
    "Line 2 .*'1,5'": b"1 2\nb 1,5 2\n",
    "Line 3 .* NaN": serialize_binary(matrix=MATRIX * np.float32([[1], [np.nan], [1]])),
    "Line 4 .* truncated": serialize_binary()[:-3],
    "Line 5 .* truncated": b"4 2\n" + ROWS,
    "Line 4 .* comes after": b"2 2\n" + ROWS,
    "Line 2 .* carriage return": b"a 1\nb 2\rc 3\n",
    "rows have 2 numbers": b"3 1\n" + ROWS,
    "has only": b"999999999999 2\n" + ROWS * 10**5,
    "999,999,999,999 words": b"999999999999 2\n" + ROWS,
    "dimensions, where": b"3 999999999\n" + ROWS,
    "web page": b"<!DOCTYPE html>\n<p>Error 404",
    "pickle": pickle.dumps(MATRIX),
    "fastText model": b"\xba\x16\x4f\x2f\x0c\0\0\0",
    "UTF-16": TEXT.decode().encode("utf-16"),
    "not in UTF-8": "2 1\n猫 1\n北京 2\n".encode("gbk"),
    "empty": b"",
    "not in word2vec": b"word,x,y\ncat,1,2\n",
    "longer than": b"a 1\n" + b"b" * 2**22,
}


@pytest.mark.parametrize("message", INVALID_FILES)
def test_from_file_names_cause_of_error(load_vectors, message):
    with pytest.raises(ValueError, match=message):
        load_vectors(INVALID_FILES[message])


@pytest.mark.parametrize("header", [b"", b"3 50\n"])
def test_from_file_rejects_truncated_last_number(load_vectors, header):
    data = header + b"\n".join(word + b" -0.123456" * 50 for word in (b"a", b"b", b"c"))
    assert len(load_vectors(data)) == len(load_vectors(data[:-1] + b"\n")) == 3
    for n_removed in range(1, 8):
        with pytest.raises(ValueError, match=f"Line {3 + bool(header)} .* truncated"):
            load_vectors(data[:-n_removed])
    assert len(load_vectors(data[:-1], limit=2)) == 2
    assert len(load_vectors(data.replace(b"456 ", b"45 ", 70)[:-2])) == 3


@pytest.mark.parametrize("name", ["a.txt.gz", "a.txt.bz2", "a.txt.xz"])
def test_from_file_rejects_corrupt_archive(load_vectors, name):
    data = FORMATS[name]
    for corrupt in (data[:-9], data[:20] + bytes(9) + data[29:]):
        with pytest.raises(ValueError, match="corrupt"):
            load_vectors(corrupt, name)


@pytest.mark.parametrize("file_format", gensim_data.FILE_FORMATS)
def test_from_file_reads_large_file_written_by_gensim(tmp_path, file_format):
    words, matrix = gensim_data.make_large_table()
    data = gensim_data.serialize_word2vec(words, matrix, **gensim_data.FILE_FORMATS[file_format])
    assert hashlib.sha256(data).hexdigest() == gensim_data.load_output(f"sha256.{file_format}")
    (tmp_path / "vectors").write_bytes(data)
    vectors = WordVectors.from_file(tmp_path / "vectors", verbose=1)
    assert list(vectors.words) == words
    np.testing.assert_array_equal(vectors.matrix, matrix)


def test_from_file_does_not_allocate_for_false_header(load_vectors):
    load_vectors(FORMATS["a.txt.gz"], "a.gz")
    tracemalloc.start()
    with pytest.raises(ValueError, match="truncated"):
        load_vectors(gzip.compress(b"999999999 2\n" + ROWS), "a.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e7


@given(st.floats(-3e38, 3e38), st.sampled_from(["", ".30f", ".3e", ".25g"]))
def test_from_file_parses_numbers_like_python(load_vectors, number, style):
    text = format(number, style)
    assert load_vectors(f"a {text}".encode()).matrix[0, 0] == pytest.approx(
        np.float32(text), 2e-7, 2e-45
    )


@given(
    st.sampled_from([TEXT, ROWS, serialize_binary()]),
    st.integers(0, 40),
    st.binary(max_size=4),
)
def test_from_file_loads_or_rejects_mutated_file(load_vectors, data, position, insertion):
    try:
        vectors = load_vectors(data[:position] + insertion + data[position + 1 :])
    except ValueError as error:
        assert "vectors" in str(error)  # noqa: PT017  (it names the file)
    else:
        assert np.isfinite(vectors.matrix).all()
        assert len(list(vectors.words)) == len(vectors.matrix)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"0.1\t0.2\t0.3\n-1.5e-01\t0.4\t0.5\n", "no words"),
        (b"the, 0.1, 0.2\ncat, 0.3, 0.4\n", "commas"),
        (b"0\tthe\t0.1\t0.2\n1\tcat\t0.3\t0.4\n", "row numbers"),
    ],
)
def test_from_file_rejects_other_column_layouts(load_vectors, data, message):
    with pytest.raises(ValueError, match=message):
        load_vectors(data)


def test_from_file_accepts_integer_words(load_vectors):
    assert list(load_vectors(b"7 0.1 0.2\n8 0.3 0.4\n").words) == ["7", "8"]


@pytest.mark.parametrize("label", [b"word", b""])
def test_from_file_skips_pandas_header(load_vectors, label):
    data = label + b"\t0\t1\t2\t3\t4\r\nword" + b"\t0.5" * 5 + b"\r\n"
    assert load_vectors(data).matrix.tolist() == [[0.5] * 5]
    with pytest.raises(ValueError, match="Line 3"):
        load_vectors(data + b"cat 1")


@pytest.mark.parametrize(
    ("record", "offset", "byte", "message"),
    [
        (b"PK\1\2", 8, 1, "encrypted.*Extract"),
        (b"PK\1\2", 10, 9, "compression.*Extract"),
        (b"PK\5\6", 18, 9, "corrupt"),
    ],
)
def test_from_file_rejects_unsupported_zip(tmp_path, record, offset, byte, message):
    path = tmp_path / "vectors.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("vectors", "cat 1 2")
    data = bytearray(path.read_bytes())
    data[data.index(record) + offset] = byte
    path.write_bytes(data)
    with pytest.raises(ValueError, match=message):
        WordVectors.from_file(path)


@pytest.mark.parametrize("header", ["", "3 2\n"])
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (['"cat"', '"new york"', '"猫"'], ["cat", "new york", "猫"]),
        (["cat", '"new york"', '"5"""'], ["cat", "new york", '5"']),
        (['"cat"', '"a\\"b"', '"3.5"'], ["cat", 'a"b', "3.5"]),
        (["cat", '"', '"cat"'], ["cat", '"', '"cat"']),
    ],
    ids=["quote-all", "quote-minimal", "backslash", "literal"],
)
def test_from_file_removes_csv_quotes(load_vectors, header, fields, expected):
    data = header + "".join(f"{field} {i}.5 2\n" for i, field in enumerate(fields))
    vectors = load_vectors(data.encode())
    assert list(vectors.words) == expected
    assert vectors.matrix[:, 0].tolist() == [0.5, 1.5, 2.5]
