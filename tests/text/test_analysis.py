"""Default tokens, scripts, subwords, spans and boundaries."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sktext import Analyzer, BM25Ranker, BowVectorizer, Corpus, load, save
from sktext.text import boundaries
from sktext.text.variants import _read_simplified_tables, simplify_han

FRAGMENTS = [
    *"aBsnt15_'’.,-+#@ \n，。²₂①½İIё\u0301\u200d\u064eكΣßﬁ㈱電腦乾淨北京👍🇨🇳ファをｶﾞกิำ서울\ud800",
    *("new york", "parseDate", "the", "\u1100\u1161"),
]
TEXTS = st.lists(st.one_of(st.sampled_from(FRAGMENTS), st.characters()), max_size=20).map("".join)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("利率3.5%, dose 2.5 mg.", "利率 3.5 dose 2.5 mg"),
        (
            "v1.2.4 on 2023-01-05 at 12:30, 3/4 of 12,000",
            "v1.2.4 on 2023-01-05 at 12:30 3/4 of 12,000",
        ),
        ("10.0.0.1 jo.doe@example.com; Fig.3 1.Price", "10.0.0.1 jo.doe@example.com fig 3 1 price"),
        ("123@qq.com 123@163.com 5mg.Then", "123@qq.com 123@163.com 5mg then"),
        ("1\ufe0f\u20e35元 2\u20e33\u20e3", "1 5 元 2 3"),
        ("size='S' 尺码'S' 'Bob's'", "size s 尺码 s bob"),
        ("İzmir".lower(), "izmir"),
        ("2020，2021 1, 2", "2020 2021 1 2"),
        ("C++, C# and C; g++ C++17 a++b #tag#", "c++ c# and c g++ c++ 17 a b tag"),
        ("①5元 ②8元 ①apple", "1 5 元 2 8 元 1 apple"),
        ("10² survey²³ 10₂ CO₂ 1㋀ ⑴2 ❶3", "10 2 survey 23 10 2 co2 1 1 月 1 2 ❶ 3"),
        ("٣.٥ १२", "3.5 12"),
        ("chef's Bob’s dogs' 1990's 猫's 's'", "chef bob dogs 1990 猫 s"),
        ("donʼt don‘t don´t we've O'Neil", "don't don't don't we've o'neil"),
        ("ok👍🏽👎 ❤️ 🇨🇳🇫🇷", "ok 👍 👎 ❤ 🇨🇳 🇫🇷"),
        ("Pythonで pythonкод TNFα", "python で python код tnf α"),
        ("ファイルを ｺｰﾋｰ 서울에 집", "ファ ァイ イル を コー ーヒ ヒー 서울 울에 집"),
        ("กินข้าว ລາວ", "กิน นข้ ข้า าว ລາ າວ"),
        ("İstanbul ещё كِتَاب كتـــاب שָׁלוֹם", "istanbul еще كتاب كتاب שלום"),
        ("快遞查詢 部⻔ 臺灣 裡面", "快递 查询 部门 台湾 里面"),
        ("乾隆 乾坤 哪吒 著名 乾淨 瞭解 瞭望", "乾隆 乾坤 哪吒 著名 干净 了解 瞭望"),
    ],
)
def test_analyzer_default_word_boundaries(text, expected):
    assert Analyzer()(text) == expected.split()


@pytest.mark.parametrize(
    ("parameters", "text", "expected"),
    [
        ({"script": None}, "電腦", "電腦"),
        ({"normalize": False}, "電腦 ещё", "電腦 ещё"),
        ({"fold_variants": False}, "10² ещё", "102 ещё"),
        ({"word_boundaries": "alphanumeric"}, "3.5 dog's C++ 👍 ファイル", "3 5 dog s c ファイル"),
        ({"chinese": "chars+bigrams"}, "北京市 a 猫", "北 北京 京 京市 市 a 猫"),
        ({"strip_accents": "unicode"}, "Łódź Søren バス パス", "lodz soren バス パス"),
        ({"strip_accents": "ascii"}, "Łódź 猫", "lodz"),
        ({"stop_words": "english"}, "we've had vitamin D", "vitamin d"),
        ({"stop_words": "german+french"}, "der Hund et le chien", "hund chien"),
        ({"stop_words": ["這個"], "user_words": ["雲原生"]}, "这个云原生", "云原生"),
        ({"user_words": ["大S"]}, "扩大S码 大S", "扩大 s 码 大s"),
        ({"user_words": ["ข้าวผัด"]}, "กินข้าวผัด", "กิน ข้าวผัด"),
    ],
)
def test_analyzer_options(parameters, text, expected):
    assert Analyzer(**parameters)(text) == expected.split()


@pytest.mark.parametrize(
    ("parameters", "text"),
    [
        ({"stemmer": "turkish"}, "ışık IŞIK Işık"),
        ({"stemmer": "turkish"}, "İzmir izmir I\u0307ZMİR"),
        ({"stemmer": "french", "strip_accents": "unicode"}, "employé employée"),
        ({"stemmer": "english", "strip_accents": "unicode"}, "résumé resume"),
    ],
)
def test_stemmer_conflates_variants(parameters, text):
    assert len(set(Analyzer(**parameters)(text))) == 1


def test_simplify_han_is_idempotent():
    simplified = simplify_han("".join(map(chr, _read_simplified_tables()[0])))
    assert simplify_han(simplified) == simplified


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("read_csv", "read csv readcsv"),
        (
            "parseInvoiceDate HTTPServer URLs größeWert",
            "parse invoice date http server grösse wert",
        ),
        ("iPhone15Pro", "iphone 15 pro i phone"),
        ("os.path_join", "os path_join path join pathjoin"),
        ("Wi-Fi state-of-the-art", "wifi stateoftheart"),
        ("12,000 3.5 2023-01-05 C++", "12000 2023 01 05"),
        ("O'Neil don't we'll", "neil oneil dont we"),
        ("图书馆的猫", "图 书 馆 图书 书馆 馆的 的猫"),
        ("38,39 2023.01.05 1,000km", "38 39 2023 01 05 1,000 1000 km"),
        ("U.S.A. Notepad++", "usa u s a notepad"),
        ("ÉCOLE INFORMACIÓN ŁÓDŹ ÜberFlow", "über flow"),
        ("plain words", ""),
    ],
)
def test_subwords_follow_whole_terms(text, expected):
    assert Analyzer(subwords=True)(text) == Analyzer()(text) + expected.split()


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("12000", "price 12,000"),
        ("1,250.5", "price 1250.5"),
        ("oneil", "O'Neil"),
        ("wifi", "Wi-Fi"),
        ("read csv", "def read_csv(path)"),
        ("invoice", "parseInvoiceDate"),
        ("iPhone 15", "iPhone15Pro手机壳"),
        ("电脑", "这台笔记本电脑很轻"),
        ("北京 大学", "北京大学图书馆"),
        ("北京大学图书馆", "北京 大学"),
        ("猫", "我的猫很可爱"),
        ("運費", "請問退貨運費誰負擔"),
        ("ファイル", "ファイルを開く"),
        ("東京", "東京都に住む"),
        ("ข้าวผัด", "ฉันชอบกินข้าวผัด"),
        ("서울", "서울에서 산다"),
        ("집", "집에서 산다"),
        ("python", "Pythonで"),
    ],
)
def test_bm25_finds_text_by_its_parts(query, text):
    assert BM25Ranker().fit([text, "unrelated"]).search(query).indices.tolist() == [0]


@pytest.mark.parametrize(
    "texts",
    [
        ["利率5.3%", "利率3.5%"],
        ["2023-05-01", "2023-01-05"],
        ["parse invoice date", "parseInvoiceDate"],
        ["parseInvoiceDate", "invoice"],
        ["笔记本电脑", "电脑"],
    ],
)
def test_bm25_ranks_whole_match_first(texts):
    hits = BM25Ranker().fit([*texts, "unrelated"]).search(texts[1])
    assert hits.indices[0] == 1
    assert (hits.scores[1:] < hits.scores[0]).all()


def test_bm25_finds_parts_of_user_word():
    ranker = BM25Ranker(analyzer=Analyzer(user_words=["5G手机"])).fit(["买5G手机", "unrelated"])
    assert ranker.search("手机").indices.tolist() == [0]


@given(TEXTS)
def test_bm25_finds_text_by_each_of_its_tokens(text):
    rankings = BM25Ranker().fit([text, "unrelated"]).search(Analyzer()(text))
    assert all(0 in ranking.indices for ranking in rankings)


def test_subwords_are_filtered_and_stemmed():
    analyzer = Analyzer(subwords=True, stop_words="english", stemmer="english")
    assert analyzer("getTheDogs") == ["getthedog", "get", "dog"]


def test_vectorizer_counts_subwords_only_on_request():
    corpus = Corpus(["readCsv"])
    assert list(BowVectorizer().fit(corpus).vocabulary_) == ["readcsv"]
    vectorizer = BowVectorizer(analyzer=Analyzer(subwords=True))
    assert list(vectorizer.fit(corpus).vocabulary_) == ["csv", "read", "readcsv"]
    with pytest.raises(ValueError, match="requires ngram_range"):
        vectorizer.set_params(ngram_range=(1, 2)).fit(corpus)


@given(st.lists(TEXTS, min_size=1, max_size=4))
def test_subwords_and_boundaries_are_independent_of_batch(texts):
    analyzer = Analyzer(subwords=True, stop_words="english")
    corpus = Corpus(["xY", *texts], analyzer=analyzer)[1:]
    parts = [Corpus([text], analyzer=analyzer) for text in texts]
    assert list(corpus) == list(Corpus.concatenate(parts)) == list(map(analyzer, texts))
    np.testing.assert_array_equal(corpus.boundaries, np.concatenate([p.boundaries for p in parts]))


def test_corpus_stores_boundaries_and_case_parts(tmp_path):
    corpus = Corpus(["", "a-b readCsv, c", ["xY"]], analyzer=Analyzer(subwords=True))
    save(corpus, tmp_path / "corpus")
    loaded = load(tmp_path / "corpus")
    assert list(loaded) == [[], ["a", "b", "readcsv", "c", "ab", "read", "csv"], ["xy", "x", "y"]]
    np.testing.assert_array_equal(loaded.boundaries, corpus.boundaries)


def test_corpus_boundaries_survive_stop_word_removal():
    corpus = Corpus(["x-ray no. The food-of-y 很好，很好"], analyzer=Analyzer(stop_words="english"))
    names = "CLAUSE HYPHEN SPACE CLAUSE SPACE SPACE NONE CLAUSE NONE"
    assert corpus.boundaries.tolist() == [getattr(boundaries, name) for name in names.split()]


def test_corpus_boundaries_mark_tildes_and_dashes_as_clauses():
    assert Corpus(["甜～辣——酸"]).boundaries.tolist() == [boundaries.CLAUSE] * 3


@pytest.mark.parametrize(
    ("parameters", "text", "expected"),
    [
        ({}, "Straße, cafe\u0301 10²³ 電腦's", ["Straße", "cafe\u0301", "10", "²³", "電腦"]),
        (
            {"stop_words": "english", "stemmer": "english"},
            "The ﬁsh co\xadoked",
            ["ﬁsh", "co\xadoked"],
        ),
        ({"user_words": ["new york"]}, "ß  New \n York x", ["ß", "New \n York", "x"]),
        ({"chinese": "search"}, "图书馆", ["图书", "书馆", "图书馆"]),
        ({"token_pattern": r"#(\w+)"}, "ß a #A", ["A"]),
        ({"tokenizer": str.split}, "ß A-b A-b", ["ß", "A-b", "A-b"]),
        ({}, "1\ufe0f\u20e35", ["1\ufe0f", "5"]),
        ({}, None, []),
    ],
)
def test_get_spans_locates_surface_forms(parameters, text, expected):
    assert [text[start:end] for _, start, end in Analyzer(**parameters).get_spans(text)] == expected


def test_get_spans_separates_repeated_custom_tokens():
    analyzer = Analyzer(tokenizer=lambda text: [text[:2], text[2:]])
    assert analyzer.get_spans("哈哈哈哈") == [("哈哈", 0, 2), ("哈哈", 2, 4)]


@pytest.mark.parametrize(
    "parameters", [{}, {"user_words": ["new york"], "chinese": "chars"}, {"normalize": False}]
)
@given(TEXTS)
def test_get_spans_indexes_original_text(parameters, text):
    analyzer = Analyzer(**parameters)
    spans, normalize = analyzer.get_spans(text), analyzer.config.normalizer
    assert [term for term, _, _ in spans] == analyzer(text)
    for term, start, end in spans:
        assert 0 <= start < end <= len(text)
        source = " ".join(normalize(text[start:end]).split())
        # The forms of these characters depend on neighbors outside the span.
        contextual = str.maketrans("乾瞭ς", "干了σ")
        assert term.translate(contextual) in source.translate(contextual)
