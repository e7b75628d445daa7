import gzip
import random
import re

import jieba
import pytest

from sktext import Analyzer, Corpus


def make_jieba(directory):
    tokenizer = jieba.Tokenizer()
    tokenizer.tmp_dir = str(directory)
    tokenizer.initialize()
    return tokenizer


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    return make_jieba(tmp_path_factory.mktemp("jieba"))


@pytest.fixture(scope="module")
def runs(oracle):
    """Common words, repeats, and characters that the HMM has never seen."""
    rng = random.Random(0)
    words = [w for w, n in oracle.FREQ.items() if n > 200 and re.fullmatch("[一-鿕]+", w)]

    def sample_word():
        rare = chr(
            rng.choice([rng.randrange(0x4E00, 0x9FD6)] * 9 + [rng.randrange(0x3400, 0x4DB5)])
        )
        return rng.choice([rng.choice(words), rng.choice(words)[0] * rng.randint(1, 4), rare])

    return ["".join(sample_word() for _ in range(rng.randint(1, 12))) for _ in range(3000)]


def test_segmenter_matches_jieba(oracle, runs):
    assert list(Corpus(runs, analyzer=Analyzer(script=None))) == [oracle.lcut(run) for run in runs]


def test_segmenter_ignores_adjacent_latin_words(oracle, runs):
    corpus = Corpus([f"xyz{run}xyz{run}" for run in runs], analyzer=Analyzer(script=None))
    assert list(corpus) == [["xyz", *oracle.lcut(run)] * 2 for run in runs]


def test_segmenter_search_mode_matches_jieba(oracle, runs):
    corpus = Corpus(runs, analyzer=Analyzer(chinese="search", script=None))
    assert list(corpus) == [oracle.lcut_for_search(run) for run in runs]


def test_segmenter_user_words_match_jieba(runs, tmp_path):
    oracle, rng = make_jieba(tmp_path), random.Random(1)
    substrings = [run[1 : rng.randint(3, 6)] for run in runs[:600]]
    words = {w: rng.choice([None, 3, 5000]) for w in substrings if re.fullmatch("[一-鿕]{2,}", w)}
    for word, frequency in words.items():
        oracle.add_word(word, frequency)
    corpus = Corpus(runs[:1000], analyzer=Analyzer(user_words=words, script=None))
    assert list(corpus) == [oracle.lcut(run) for run in runs[:1000]]


def test_segmenter_matches_jieba_on_prose(oracle, data_dir):
    with gzip.open(data_dir / "prose-zh" / "luxun.txt.gz", "rt", encoding="utf-8") as file:
        runs = re.findall("[一-鿕]+", file.read(200_000))
    assert list(Corpus(runs, analyzer=Analyzer(script=None))) == [oracle.lcut(run) for run in runs]
    # The default changes only the few runs in which this old text has a traditional character.
    changed = [a != b for a, b in zip(Corpus(runs), map(oracle.lcut, runs), strict=True)]
    assert sum(changed) < 0.005 * len(runs)


def test_zero_frequency_splits_word_as_in_jieba(monkeypatch, tmp_path):
    monkeypatch.setattr(jieba.finalseg, "Force_Split_Words", set())
    oracle, text = make_jieba(tmp_path), "他来到了网易杭研大厦"
    assert "杭研" in Analyzer()(text)
    oracle.add_word("杭研", 0)
    assert Analyzer(user_words={"杭研": 0})(text) == oracle.lcut(text)
