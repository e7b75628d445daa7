"""Mutated queries and text files, which must parse or raise a `ValueError` of sktext's own."""

import bz2
import gzip
import lzma
import traceback
from functools import cache, partial

import numpy as np

from sktext import Analyzer, BM25Ranker, SIFEmbedder, WordVectors
from sktext.evaluation import load_beir, read_qrels, read_run

CHARACTERS = " \t\n\r\0\"'#,;|\\/.:-+*~_@09ae“”「」，。猫é²\u0301\u3000\ufeff\u2028"
STRINGS = ["=>", "\r\n", '""', "1e999", "-1", "nan", "1.5", "~2", "北京", "9" * 30]
BYTES = [b"[", b"{", b"}", b"null", b'"\\ud800"', b"\xff", b"\xe4\xb8", b" a", b"a,", b" 1"]
FRAGMENTS = [*map(str.encode, [*CHARACTERS, *STRINGS]), *BYTES]
TEXTS = [
    "The pipeline is not fitted",
    "北京大学图书馆 Wi-Fi read_csv 3.5",
    "tv set, 云原生 C++",
    "",
]
QUERIES = [
    '"not fitted" +pipeline -torch pipe* fited~1',
    "+北京大* -「大学图书」 -wi-f* read_c* tv~",
]
QRELS = [
    "q1 0 d1 2\nq1 0 文 0\n# note\nq2 0 d1 1\n",
    'query-id\tcorpus-id\tscore\nq1\t"d 1"\t2\nq2\td1\t1\n',
    'qid,docno,label\nq1,"d,1",2\nq2,d1,1\n',
]
RUNS = ["q1 Q0 d1 1 0.5 x\nq1 Q0 d2 2 0.25 x y\n", "qid;docid;score\nq1;d1;0.5\nq2;d1;1e-3\n"]
RECORDS = ['{"qid": "q1", "docno": 7, "score": 1}\n{"qid": "q2", "docno": "d", "score": 0}\n']
DOCUMENTS = ['{"_id": "d1", "title": "猫", "text": "a"}\n{"_id": 2, "text": null}\n']
VECTORS = [
    "3 2\ncat 1.0 0.5\n北京 -1e-3 2\nwin 7 0.1 0.2\n",
    '"cat"\t1.0\t0.5\n"new york"\t0.25\t2.0\n',
    b"2 2\ncat " + np.ones(2, "<f4").tobytes() + b"\ndog " + np.arange(2, dtype="<f4").tobytes(),
]
WORD_LISTS = {
    "stop_words": ["the | article\n的\nwe've\n到目前为止\n"],
    "user_words": ["云原生 5 n\nC++\nNew York 100\n杭研 0\n5G手机 nz\n"],
    "synonyms": ["# note\ntv, telly\ntv set, a\\,b => tv\n番茄，西红柿\n"],
}


def mutate_bytes(rng, content):
    """Apply a few edits. One in ten cases repeats a part, which reveals quadratic time."""
    content = content.encode() if isinstance(content, str) else content
    for _ in range(rng.randint(1, 3)):
        start = rng.randint(0, len(content))
        stop = rng.choice([start, start, start + 1, start + rng.randint(1, 12), len(content)])
        copied = content[(index := rng.randint(0, len(content))) : index + rng.randint(1, 20)]
        inserted = rng.choice([b"", copied, rng.randbytes(1), *rng.choices(FRAGMENTS, k=5)])
        content = content[:start] + inserted + content[stop:]
    if rng.random() < 0.1:
        start = rng.randint(0, len(content))
        part = rng.choice([content[start : start + rng.randint(1, 30)], rng.choice(FRAGMENTS)])
        part += rng.choice([b"", *rng.choices(FRAGMENTS, k=1)])
        content = content[:start] + part * (10**5 // (len(part) or 1)) + content[start:]
    return content


def write_mutated(rng, path, seeds):
    """Write a mutated seed, which is sometimes compressed, and sometimes mutated again."""
    content = mutate_bytes(rng, rng.choice(seeds))
    if rng.random() < 0.05:
        content = rng.choice([partial(gzip.compress, mtime=0), bz2.compress, lzma.compress])(
            content
        )
        content = mutate_bytes(rng, content) if rng.random() < 0.5 else content
    path.write_bytes(content)
    return path


def parse_or_reject(parse, *arguments):
    """An error is clear if a ``raise`` statement of sktext made it, and not a library."""
    try:
        parse(*arguments)
    except ValueError as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        if "/sktext/" not in frame.filename or "raise " not in frame.line:
            raise
        return "rejected"
    return "parsed"


@cache
def get_ranker(positions, stemmer):
    analyzer = Analyzer(stemmer=stemmer, stop_words="english", synonyms={"telly": "tv set"})
    return BM25Ranker(positions=positions, query_syntax="simple", analyzer=analyzer).fit(TEXTS)


def fuzz_query(rng, directory):
    ranker = get_ranker(rng.random() < 0.5, rng.choice([None, "english"]))

    def use_query(query):
        ranking = ranker.search(query)
        scores = ranker.score_pairs([query] * len(ranking), [TEXTS[i] for i in ranking.indices])
        np.testing.assert_allclose(ranking.scores, scores)
        ranker.explain(query, 0)
        ranker.highlight(query, rng.choice([*TEXTS, query])).to_html(30)

    query = mutate_bytes(rng, rng.choice(QUERIES)).decode(errors="surrogateescape")
    return parse_or_reject(use_query, query)


def fuzz_word_list(parameter, rng, directory):
    path = write_mutated(rng, directory / "words.txt", WORD_LISTS[parameter])
    text = " ".join(TEXTS) + path.read_bytes().decode(errors="ignore")
    return parse_or_reject(Analyzer(**{parameter: path}).get_spans, text)


def fuzz_file(parse, name, seeds, rng, directory):
    return parse_or_reject(parse, write_mutated(rng, directory / name, seeds))


def load_data_set(corpus_path):
    (directory := corpus_path.parent).joinpath("qrels").mkdir(exist_ok=True)
    (directory / "qrels" / "test.tsv").write_text("d1 d1 1\n")
    (directory / "queries.jsonl").write_text(DOCUMENTS[0], "utf-8")
    load_beir(directory)


def use_vectors(path):
    vectors = WordVectors.from_file(path)
    assert np.isfinite(vectors.matrix).all()
    assert vectors.get(["cat", "unknown", *vectors.words]).shape[1] == vectors.n_dimensions


def use_frequencies(path):
    embedder = SIFEmbedder(WordVectors(["the", "北京"], np.eye(2)), frequencies=path)
    assert np.isfinite(embedder.fit_transform(TEXTS)).all()


TEXT_TARGETS = {
    "query": fuzz_query,
    **{name: partial(fuzz_word_list, name) for name in WORD_LISTS},
    "qrels": partial(fuzz_file, read_qrels, "qrels.txt", QRELS),
    "run": partial(fuzz_file, read_run, "run.txt", RUNS),
    "records": partial(fuzz_file, read_qrels, "records.jsonl", RECORDS),
    "beir": partial(fuzz_file, load_data_set, "corpus.jsonl", DOCUMENTS),
    "vectors": partial(fuzz_file, use_vectors, "vectors.vec", VECTORS),
    "frequencies": partial(
        fuzz_file, use_frequencies, "counts.txt", ["the 90\n北京\t3\na b 1.5\n"]
    ),
}
