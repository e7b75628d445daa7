import numpy as np
import pytest

from sktext import Analyzer, Corpus, WMDSimilarity, WordVectors
from sktext.transport.negation import find_negated_tokens


def get_negated_words(texts, scope=3, negators=None, rules="whitespace", **options):
    corpus = Corpus(texts, analyzer=Analyzer(**options))
    mask = find_negated_tokens(corpus, scope, negators, rules)
    return " ".join(corpus.words.vocabulary.tolist(corpus.words.ids[mask]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the film is good", ""),
        ("it is not a good film at all", "not a good film"),
        ("It isn't good", "isn't good"),
        ("I dont care", "dont care"),
        ("not long but good", "not long"),
        ("not only good, no doubt", ""),
        ("a knot, a note and an ant", ""),
        ("never no more", "never no more"),
        ("我不喜欢", "不 喜欢"),
        ("这部电影不好", "不好"),
        ("他没有来", "没有 来"),
        ("网页打不开", "打不开"),
        ("不便宜但是好吃", "不 便宜"),
        ("真是不可思议", ""),
    ],
)
def test_negation_scope_covers_expected_words(text, expected):
    assert get_negated_words([text]) == expected


@pytest.mark.parametrize("chinese", ["words", "search", "chars", "bigrams", "chars+bigrams"])
def test_negation_ignores_lexical_exceptions(chinese):
    texts = [
        "味道很不错啊",
        "不错",
        "两个差不多",
        "对不起大家",
        "不过很快",
        "这个好不好",
        "有没有票",
    ]
    texts += ["特别好吃", "未来很美", "别人的书", "非常好", "不仅好吃"]
    assert get_negated_words(texts, chinese=chinese) == ""
    for text in ["我不喜欢", "他没来", "不同意", "味道不好"]:
        assert get_negated_words([text], chinese=chinese)


@pytest.mark.parametrize("chinese", ["words", "search", "chars", "bigrams", "chars+bigrams"])
@pytest.mark.parametrize(
    "texts",
    [
        ["能不能退款", "要不要加辣", "会不会坏", "可以不可以退", "喜不喜欢这个", "买没买票"],
        ["不锈钢杯子", "不粘锅很好", "不动产登记", "不干胶标签", "大不了重来", "毫无疑问很好"],
        ["别墅很大", "告别过去", "别具一格", "无人机很好", "海关没收物品"],
    ],
    ids=["questions", "compounds", "homographs"],
)
def test_negation_ignores_questions_and_compounds(texts, chinese):
    assert get_negated_words(texts, chinese=chinese) == ""


@pytest.mark.parametrize("chinese", ["words", "search", "chars", "bigrams", "chars+bigrams"])
@pytest.mark.parametrize(
    ("text", "character"),
    [
        *[("别放辣", "辣"), ("别加香菜", "菜"), ("千万别买", "买"), ("请勿打扰", "扰")],
        *[("毫无诚意", "诚"), ("毫无用处", "用"), ("从未见过", "见"), ("无人接听", "接")],
        *[("登录不了", "录"), ("付款不了", "款"), ("放不进去", "放"), ("没收到货", "到")],
        *[("別放辣", "辣"), ("毫無誠意", "诚")],
        *[("不光滑", "滑"), ("不时尚", "尚")],
    ],
)
def test_negation_covers_compound_negators_and_complements(text, character, chinese):
    assert character in get_negated_words([text], chinese=chinese)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("不辣，很好吃", "不辣"),
        ("没有味道。下次再来", "没有 味道"),
        ("No. The food is great", "no"),
        ("not cheap; good value", "not cheap"),
        ("never again! Lovely view", "never again"),
        ("not, only good", "not"),
        ("not 3.5 stars", "not 3.5 stars"),
        ("好，不好吃", "不 好吃"),
        ("谢谢，不了", "不了"),
    ],
)
def test_negation_scope_ends_with_clause(text, expected):
    assert get_negated_words([text, "good"]) == expected


def test_negation_scope_ends_with_clause_after_stop_words_and_for_custom_negators():
    assert get_negated_words(["not now. The food"], stop_words=["now", "the"]) == "not"
    assert get_negated_words(["nicht teuer, sehr gut"], negators=["nicht"]) == "nicht teuer"


def test_token_rules_ignore_punctuation_and_neighboring_tokens():
    texts = ["No. The food is great", "能不能退款", "别放辣"]
    assert get_negated_words(texts, rules="token") == "no the food is 不能 退款"


def test_negation_scope_ends_with_text():
    assert get_negated_words(["good or not", "only good", "", "no"]) == "not no"
    assert get_negated_words(["", ""]) == get_negated_words([], chinese="search") == ""
    assert get_negated_words(["not a b c"], scope=0) == "not"
    assert get_negated_words(["not a b c d e", "f"], scope=10**30) == "not a b c d e"


def test_negation_handles_case_apostrophes_and_custom_negators():
    assert get_negated_words(["NOT good"], lowercase=False) == "NOT good"
    assert get_negated_words(["I don’t know"]).endswith("t know")
    assert get_negated_words(["not bad", "nicht gut"], negators={"nicht"}) == "nicht gut"


@pytest.mark.parametrize(
    ("query", "opposite", "paraphrase", "chinese"),
    [
        ("the film is good", "the film is not good", "the film is great", "words"),
        ("the film is good", "the film isn't good", "the film is great", "words"),
        ("我喜欢这部电影", "我不喜欢这部电影", "我爱这部电影", "words"),
        ("这部电影好看", "这部电影不好看", "这部电影不错", "words"),
        ("电影好", "电影不好", "电影棒", "chars"),
    ],
)
def test_negation_weight_ranks_paraphrase_first(query, opposite, paraphrase, chinese):
    analyzer = Analyzer(chinese=chinese)
    words = list(Corpus([query, opposite, paraphrase], analyzer=analyzer).words.vocabulary)
    vectors = WordVectors(words, np.eye(len(words)))
    ranker = WMDSimilarity(vectors, analyzer=analyzer)
    unweighted = ranker.fit([opposite, paraphrase]).distance(query)[0]
    assert unweighted[0] <= unweighted[1]
    weighted = ranker.set_params(negation_weight=1).fit([opposite, paraphrase]).distance(query)[0]
    assert weighted[0] > weighted[1] == unweighted[1]


def compute_negation_cost(text, negators, **options):
    """Return the increase that `negators` cause in the distance from `text` to one word."""
    vectors = WordVectors(["bom"], [[1, 0]])
    ranker = WMDSimilarity(vectors, analyzer=Analyzer(**options), negation_weight=1)
    with_negators, without_negators = (
        ranker.set_params(negators=words).fit(["bom bom bom", text]).distance("bom")[0, 1]
        for words in (negators, [])
    )
    return with_negators - without_negators


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "negator", "options"),
    [
        ("não bom", "NÃO", {"strip_accents": "unicode"}),
        ("não bom", "na\u0303o", {}),
        ("not bom", "ＮＯＴ", {}),
        ("don't bom", "don’t", {}),
        ("Not bom", "nOT", {"lowercase": False}),
        ("ne pas bom", "ne pas", {"user_words": ["ne pas"]}),
    ],
)
def test_negators_are_normalized_like_texts(text, negator, options):
    assert compute_negation_cost(text, [negator], **options) == pytest.approx(1)


@pytest.mark.parametrize(
    ("negator", "options"),
    [("ne pas", {}), ("没有", {"chinese": "chars"}), ("nicht", {"stop_words": ["nicht"]})],
)
def test_unmatchable_negators_warn(negator, options):
    with pytest.warns(UserWarning, match=f"splits or drops the negators \\['{negator}'\\]"):
        assert compute_negation_cost(f"{negator} bom", [negator, "nie"], **options) == 0


@pytest.mark.parametrize("chinese", ["words", "search", "chars", "bigrams", "chars+bigrams"])
@pytest.mark.parametrize("separator", [" ", "\n", "\u3000"])
def test_white_space_ends_chinese_scope(chinese, separator):
    texts = ["", f"味道不辣{separator}很好吃"]
    expected = get_negated_words(["味道不辣，很好吃"], chinese=chinese)
    assert get_negated_words(texts, chinese=chinese) == expected
    assert "很" in get_negated_words(texts, rules="clause", chinese=chinese)


def test_spaces_of_segmentation_and_stop_words_do_not_end_scope():
    assert get_negated_words(["味道很好", "我 不 喜欢 它"]) == "不 喜欢 它"
    assert get_negated_words([["不", "喜欢"]]) == "不 喜欢"
    assert get_negated_words(["味道不是很好吃"], stop_words="chinese") == "不是 好吃"
