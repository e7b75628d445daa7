import pickle
import re
import subprocess
import sys
import tracemalloc
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from joblib import Parallel, delayed
from sklearn.base import clone

from sktext import Analyzer, Corpus
from sktext.text.dictionary import CHINESE_MODES
from sktext.text.normalization import Normalizer, _get_tables
from sktext.text.repertoire import UNICODE_VERSION, _read_unassigned_bounds
from sktext.text.spans import decode

EDGE_CHARACTERS = (
    "aAnNtT'’_ \t\n\0ßİΣσ…½™ᴬ㈱ﬁﷺé我爱𠀀〇１😀ｶﾞI²₂①乾淨，.+#-"
    "\u0301\u0323\u0345\xad\u200d\ufe0f\u1100\u1161\u11a8\ud800\u093f\u094d"
)
ANY_TEXT = st.text(st.one_of(st.sampled_from(EDGE_CHARACTERS), st.characters()), max_size=40)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("猫 狗", ["猫", "狗"]),
        ("vitamin C", ["vitamin", "c"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("cafe\u0301 ＡＢＣ１２３", ["café", "abc123"]),
        ("我爱 猫，好。\n", ["我", "爱", "猫", "好"]),
        ("买了T恤", ["买", "了", "t恤"]),
        ("Straße和iPhone15", ["strasse", "和", "iphone15"]),
        ("shirt恤", ["shirt", "恤"]),
        ("a\ud800b\0c😀❤️", ["a", "b", "c", "😀", "❤"]),
        ("Don’t, can't; dog's", ["don't", "can't", "dog"]),
        ("snake_case _word_ ___", ["snake_case", "word"]),
        ("\ufeffco\xadop", ["coop"]),
        ("Java™ 1½", ["java", "1", "1/2"]),
        ("", []),
    ],
)
def test_analyzer_default_tokens(text, tokens):
    assert Analyzer()(text) == tokens


@given(
    st.lists(ANY_TEXT, max_size=4),
    st.booleans(),
    st.booleans(),
    st.sampled_from([None, "ascii", "unicode"]),
    st.booleans(),
    st.booleans(),
)
def test_normalizer_tables_match_definition(
    texts, normalize, lowercase, strip_accents, fold_variants, is_turkish
):
    fold_variants &= normalize
    script = "simplified" if fold_variants else None
    normalizer = Normalizer(
        normalize, lowercase, strip_accents, fold_variants, script, fold_variants and is_turkish
    )
    assert decode(normalizer.normalize_texts(texts).buffer) == [normalizer(text) for text in texts]


@given(ANY_TEXT, st.sampled_from(["words", "chars"]))
def test_analyzer_tokens_contain_all_letters_in_order(text, chinese):
    analyzer = Analyzer(chinese=chinese, word_boundaries="alphanumeric")
    tokens = analyzer(text)
    letters = [c for c in analyzer.config.normalizer(text) if c.isalnum()]
    assert [c for c in "".join(tokens) if c.isalnum()] == letters
    for token in tokens:
        assert token
        assert all(c.isalnum() or c in "_'" or unicodedata.category(c)[0] in "MC" for c in token)


@pytest.mark.parametrize(
    "parameters",
    [
        *({"chinese": mode, "stop_words": ["a", "我"]} for mode in CHINESE_MODES),
        *({"chinese": mode, "user_words": ["a t", "我爱", "n_"]} for mode in CHINESE_MODES),
        {"user_words": ["爱我"], "stemmer": "english"},
        {"strip_accents": "unicode", "lowercase": False},
        {"token_pattern": r"\w\w+", "normalize": False},
        {"token_pattern": r"[^a]*", "stemmer": "english"},
        {"tokenizer": lambda text: iter(text.split("a"))},
        {"tokenizer": str.split, "stemmer": "english"},
    ],
    ids=" ".join,
)
@given(st.lists(ANY_TEXT, max_size=5))
def test_analyzer_single_text_matches_batch(parameters, texts):
    analyzer = Analyzer(**parameters)
    assert list(Corpus(texts, analyzer=analyzer)) == [analyzer(text) for text in texts]


def test_analyzer_is_thread_safe():
    analyzer, texts = Analyzer(), [f"第{i}个句子 number {i} " * (i % 9) for i in range(5000)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(analyzer, texts)) == list(Corpus(texts))


@given(ANY_TEXT, st.sampled_from([r"(?u)\b\w\w+\b", r"\w+", r"\S+"]))
def test_token_pattern_matches_re(text, pattern):
    analyzer = Analyzer(token_pattern=pattern, normalize=False)
    expected = re.findall(pattern, text.lower())
    assert analyzer(text) == Corpus([text], analyzer=analyzer)[0] == expected


def test_analyzer_keeps_long_mark_run_in_one_token():
    (token,) = Analyzer()("x" + "\u0301\u0323" * 500_000)
    assert len(token) == 1_000_001


@pytest.mark.parametrize("chinese", ["words", "search", "bigrams"])
def test_analyzer_long_text_matches_its_parts(chinese):
    analyzer, segment = Analyzer(chinese=chinese), "中华人民共和国 a ¼ ǆ Straße\t, "
    assert analyzer(segment * 60_000) == analyzer(segment) * 60_000


@pytest.mark.parametrize("user_words", [None, ["new york"]])
def test_splitter_windows_preserve_tokens(monkeypatch, user_words):
    texts = ["a", "New York don't 北京大学。我爱猫 " * 40, "", "x" * 300 + " y"]
    analyzer = Analyzer(user_words=user_words)
    expected = list(Corpus(texts, analyzer=analyzer))
    monkeypatch.setattr("sktext.text.splitter.CHUNK_SIZE", 37)
    assert list(Corpus(texts, analyzer=analyzer)) == expected


def test_splitter_work_space_is_bounded_on_unspaced_chinese(monkeypatch):
    monkeypatch.setattr("sktext.text.splitter.CHUNK_SIZE", 2**11)
    text = "北京大学图书馆" * 2**16
    Corpus([text[:9]])
    tracemalloc.start()
    try:
        Corpus([text])
        assert tracemalloc.get_traced_memory()[1] < 2 * len(text.encode())
    finally:
        tracemalloc.stop()


def test_repertoire_ignores_characters_of_newer_unicode(monkeypatch):
    # Simulates a Python whose Unicode version has added the letters from À to Ö.
    monkeypatch.setattr("sktext.text.repertoire.UNICODE_VERSION", "older")
    monkeypatch.setattr("sktext.text.repertoire._read_unassigned_bounds", lambda: [0xC0, 0xD7])
    monkeypatch.setattr("sktext.text.normalization._get_tables", cache(_get_tables.__wrapped__))
    assert Analyzer()("aÀb Ω\u0301Ö") == ["a", "b", "ώ"]


@pytest.mark.skipif(unicodedata.unidata_version != UNICODE_VERSION, reason="another Unicode")
def test_repertoire_matches_unicodedata():
    bounds = _read_unassigned_bounds()
    for index, bound in enumerate(bounds):
        is_unassigned = [unicodedata.category(chr(c)) == "Cn" for c in (bound - 1, bound)]
        assert is_unassigned == [index % 2 == 1, index % 2 == 0]


def test_stop_words_keep_negations():
    analyzer = Analyzer(stop_words="english+chinese")
    assert analyzer("The film is not good, I don't like it") == [
        "film",
        "not",
        "good",
        "don't",
        "like",
    ]
    assert analyzer("我的猫不喜欢他") == ["猫", "不", "喜欢"]


def test_stop_words_are_normalized_and_precede_stemming():
    assert Analyzer(stop_words=["DOGS"], stemmer="english")("Dogs dog running") == ["dog", "run"]


def test_stemmer_skips_lone_surrogates():
    assert Analyzer(tokenizer=str.split, stemmer="english")("a\ud800s dogs") == ["a\ud800s", "dog"]


def test_lowercase_false_preserves_case():
    assert Analyzer(lowercase=False)("Paris的T恤") == ["Paris", "的", "T恤"]


def test_chinese_characters_and_bigrams():
    assert Analyzer(chinese="chars")("北京abc天") == ["北", "京", "abc", "天"]
    assert Analyzer(chinese="bigrams")("我爱北京abc天") == ["我爱", "爱北", "北京", "abc", "天"]


def test_han_stop_words_precede_character_segmentation():
    analyzer = Analyzer(stop_words="english+chinese", chinese="chars")
    assert analyzer("我们的地球 the 所得") == ["地", "球", "所", "得"]
    assert list(Corpus(["我们的地球", ["的", "地球"]], analyzer=analyzer)) == [
        ["地", "球"],
        ["地球"],
    ]
    assert analyzer.set_params(chinese="bigrams")("地球的过程") == ["地球", "过程"]


def test_user_words_survive_clone_pickle_and_workers():
    analyzer = Analyzer(user_words=["C++", "云原生", "New York"])
    text, tokens = (
        "C++和云原生在NEW\n York, abc+",
        ["c++", "和", "云原生", "在", "new york", "abc"],
    )
    assert analyzer(text) == clone(analyzer)(text) == tokens
    assert pickle.loads(pickle.dumps(analyzer))(text) == tokens
    assert Parallel(n_jobs=2)(delayed(analyzer)(text) for _ in range(2)) == [tokens] * 2
    assert not {"云原生", "new york"} & set(Analyzer()(text))
    assert analyzer("new yorker") == ["new", "yorker"]
    assert Analyzer(user_words=["云原生"], chinese="chars")("用云原生") == ["用", "云原生"]


def test_user_words_file_accepts_bom_and_crlf(tmp_path):
    path = tmp_path / "words.txt"
    lines = ["云原生 5 n", "", "凱特琳\tnz ", "new york", "Los Angeles 3 ns", "C++"]
    path.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    analyzer = Analyzer(user_words=path)
    tokens = ["云原生", "凯特琳", "new york", "los angeles", "c++"]
    assert analyzer(",".join(tokens)) == tokens
    stored = pickle.dumps(analyzer)
    path.unlink()
    assert pickle.loads(stored)(",".join(tokens)) == tokens


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_word_list_error_names_encoding(tmp_path, encoding):
    (path := tmp_path / "words.txt").write_bytes("云原生\n".encode(encoding))
    for analyzer in (Analyzer(user_words=path), Analyzer(stop_words=path)):
        with pytest.raises(ValueError, match="Save it as UTF-8"):
            analyzer("text")


def test_set_params_invalidates_config():
    analyzer = Analyzer()
    assert analyzer("dogs") == ["dogs"]
    assert analyzer.set_params(stemmer="english")("dogs") == ["dog"]


def test_tokenizer_receives_normalized_text():
    assert Analyzer(tokenizer=str.split, stop_words=["a"])("A B-C") == ["b-c"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"stemmer": "klingon"}, "stemmer must be one of"),
        ({"stop_words": "the"}, "not a built-in list"),
        ({"stop_words": [1]}, "strings only"),
        ({"chinese": "pinyin"}, "chinese must be one of"),
        ({"token_pattern": "("}, "not a regular expression"),
        ({"token_pattern": "(a)(b)"}, "More than 1 capturing group"),
        ({"token_pattern": "a", "user_words": ["b"]}, "no effect"),
        ({"tokenizer": str.lower}, "must return a list"),
        ({"user_words": ["长" * 2000]}, "exceeds the limits"),
    ],
)
def test_analyzer_rejects_invalid_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        Analyzer(**parameters)("text")


def test_analyzer_does_not_import_jieba():
    code = "import sys, sktext; sktext.Analyzer()('我爱北京'); assert 'jieba' not in sys.modules"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert result.stdout == result.stderr == b""
