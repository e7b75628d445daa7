import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from sktext import BM25Ranker, Corpus, load, save
from sktext.index import posting_merge, postings, term_cache
from sktext.index.inverted import InvertedLists
from sktext.index.postings import Postings
from sktext.rankers.bm25 import schema
from sktext.utils.arrays import CSRArrays
from sktext.utils.paged import PagedBytes
from sktext.utils.records import InvalidRecordError
from tests.rankers.samples import zipf_rows

LETTERS = str.maketrans("0123456789", "abcdefghij")  # digits would become subwords
TEXTS = [" ".join(row).translate(LETTERS) for row in zipf_rows(3000, 0, n_terms=2000)]
QUERIES = [" ".join(row).translate(LETTERS) for row in zipf_rows(30, 1, 1, 8, n_terms=2000)]


def get_postings(ranker):
    (segment,) = ranker._index.segments.segments
    return segment.block


def assert_same_hits(actual, expected, queries=QUERIES):
    assert list(map(list, actual.search(queries))) == list(map(list, expected.search(queries)))


def test_decode_restores_counts_of_every_bit_width():
    rng = np.random.default_rng(0)
    counts = np.zeros((200, 31), np.int64)
    rows = np.arange(len(counts))
    counts[rows, rows % 31] = rng.integers(1 << rows % 31, 2 << rows % 31)
    counts[:100, 0] |= rows[:100] % 31 < 30
    lists = get_postings(BM25Ranker().fit(counts)).lists.decode(np.arange(31))
    decoded = sparse.csc_array((lists.entries[:, 1], lists.entries[:, 0], lists.offsets))
    np.testing.assert_array_equal(decoded.toarray(), counts)


@pytest.mark.parametrize("positions", [False, True])
@pytest.mark.parametrize("convert", [list, iter, Corpus])
def test_fit_in_batches_equals_one_batch(monkeypatch, convert, positions):
    expected = BM25Ranker(positions=positions, query_syntax="simple").fit(TEXTS)
    monkeypatch.setattr(schema, "_BATCH_CHUNKS", 1)
    monkeypatch.setattr("sktext.text.reading._MIN_PARTITION_SIZE", 1000)
    monkeypatch.setattr(schema, "is_single_chunk", lambda _: False)
    monkeypatch.setattr(postings, "_MAX_SPOOLED_BYTES", 10_000)
    monkeypatch.setattr(schema, "_BATCH_TOKENS", 5000)
    monkeypatch.setattr(posting_merge, "_BATCH_SIZE", 1000)
    ranker = BM25Ranker(positions=positions, query_syntax="simple", n_jobs=2).fit(convert(TEXTS))
    assert_same_hits(ranker, expected, [*QUERIES, '"wa wb"', '"wc wa wa"'])


def test_fit_keeps_only_compressed_batches(monkeypatch):
    monkeypatch.setattr(schema, "_BATCH_CHUNKS", 1)
    monkeypatch.setattr(posting_merge, "_BATCH_SIZE", 2**14)
    BM25Ranker().fit(TEXTS * 4)
    n_texts, n_tokens = 20_000, 200
    tracemalloc.start()
    BM25Ranker().fit("a b c d " * (n_tokens // 4) for _ in range(n_texts))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * n_texts * n_tokens


def test_search_replaces_full_cache(monkeypatch):
    expected = BM25Ranker().fit(TEXTS)
    expected.search(QUERIES)
    monkeypatch.setattr(term_cache, "_WORDS_PER_POSTING", 0)
    monkeypatch.setattr(term_cache, "_WORDS_PER_TERM", 1)
    ranker = BM25Ranker().fit(TEXTS)
    for query in QUERIES:
        assert_same_hits(ranker, expected, [query])


def test_small_update_reuses_cached_bounds():
    ranker = BM25Ranker().fit(TEXTS)
    ranker.search(QUERIES)
    cache, added = (block := get_postings(ranker)).cache["terms"], ["wa " * 300]
    assert_same_hits(ranker.partial_fit(added), BM25Ranker().fit(TEXTS + added))
    assert block.cache["terms"] is cache
    assert_same_hits(ranker.partial_fit(added * 50), BM25Ranker().fit(TEXTS + added * 51))
    assert block.cache["terms"] is not cache


def test_mapped_load_verifies_pages_on_first_use(tmp_path):
    ranker, path = BM25Ranker().fit([*TEXTS * 5, "last"]), tmp_path / "index"
    save(ranker, path)
    data, content = get_postings(ranker).lists.pages.data, bytearray(path.read_bytes())
    content[content.index(data.tobytes()) + len(data) - 9] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="is corrupt"):
        load(path)
    mapped = load(path, mmap=True)
    assert_same_hits(mapped, ranker, TEXTS[0].split()[:1])
    for call in (
        lambda: mapped.search("last"),
        lambda: mapped.similarity("last"),
        lambda: mapped.explain("last", 0),
        lambda: mapped.partial_fit(TEXTS * 5),
        lambda: pickle.loads(pickle.dumps(mapped)).search("last"),
        lambda: save(mapped, tmp_path / "copy"),
    ):
        with pytest.raises(ValueError, match="is corrupt"):
            call()


@pytest.mark.parametrize("positions", [False, True])
def test_search_rejects_invalid_blocks_with_valid_checksums(positions):
    rng, n_rejected = np.random.default_rng(0), 0
    for _ in range(30):
        ranker = BM25Ranker(positions=positions, query_syntax="simple").fit(TEXTS[:100])
        lists = get_postings(ranker).lists
        data = lists.pages.data.copy()
        data[rng.integers(0, 200, 3)] = rng.integers(0, 256, 3)
        lists._set(pages=PagedBytes(data))
        try:
            assert (ranker.search([TEXTS[0], f'"{TEXTS[0]}"'], 100).indices < 100).all()
        except ValueError as error:
            n_rejected += "is corrupt" in str(error)
    assert n_rejected > 10


@pytest.mark.parametrize(
    ("name", "value"),
    [("byte_counts", 0), ("document_frequencies", 0), ("document_frequencies", 3)],
)
def test_from_record_rejects_inconsistent_counts(name, value):
    fields = get_postings(BM25Ranker().fit(["a b", "a"])).to_record()
    assert len(Postings.from_record(fields)) == 2
    fields[name]["low_bytes"][0] = value
    with pytest.raises(InvalidRecordError):
        Postings.from_record(fields)


@pytest.mark.parametrize("is_signed", [False, True])
@pytest.mark.parametrize("k", [1, 10, 500])
def test_stored_impacts_equal_exhaustive_scoring(is_signed, k):
    rng = np.random.default_rng(0)
    densities = 0.5 / np.arange(1, 41)[:, None] ** 2
    matrix = rng.random((40, 40_000)) * (rng.random((40, 40_000)) < densities)
    matrix *= rng.choice([-1, 1], matrix.shape) if is_signed else 1
    weights, mask = rng.random((8, 40)) * (rng.random((8, 40)) < 0.3), rng.random(40_000) < 0.5
    queries, postings = (
        CSRArrays(rows.indptr.astype(np.int64), rows.indices, rows.data)
        for rows in map(sparse.csr_array, (weights, matrix))
    )
    offsets, indices, _ = InvertedLists(postings, 40_000).search(queries, slice(0, 8), k, mask)
    for row, scores in enumerate(weights @ matrix):
        (matches,) = (mask & (scores != 0)).nonzero()
        expected = matches[np.argsort(-scores[matches], kind="stable")[:k]]
        np.testing.assert_array_equal(indices[offsets[row] : offsets[row + 1]], expected)
