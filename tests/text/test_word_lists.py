"""Stop words, user words and synonyms, in the forms in which users have them."""

import pytest

from sktext import Analyzer, BowVectorizer, Corpus, load, save
from sktext.text.word_lists import STOP_LIST_NAMES, read_stop_words


@pytest.fixture
def write_file(tmp_path):
    def write(content, encoding="utf-8"):
        path = tmp_path / f"words{len(list(tmp_path.iterdir()))}.txt"
        path.write_bytes(content.encode(encoding))
        return path

    return write


def test_builtin_stop_lists_exist():
    assert all(len(read_stop_words(name)) > 20 for name in STOP_LIST_NAMES)


def test_stop_words_match_after_cleanup(write_file):
    path = write_file(" | Snowball's comment\nthe | article\nand\n")
    assert Analyzer(stop_words=["we've", "的\n", path])("We've the 我的 cat and") == ["我", "cat"]


@pytest.mark.parametrize(
    "content", ["the,and", '"the"\n"and"', ",0\n0,the\n1,and", "the\t1\nof\t2"]
)
def test_stop_word_file_rejects_other_formats(write_file, content):
    with pytest.raises(ValueError, match="one token for each line"):
        Analyzer(stop_words=write_file(content))("the")


@pytest.mark.parametrize(
    "parameters",
    [{"word_boundaries": "alphanumeric"}, {"token_pattern": r"\w+"}, {"normalize": False}],
)
def test_stop_word_file_is_checked_under_other_splitting(write_file, parameters):
    with pytest.raises(ValueError, match="one token for each line"):
        Analyzer(stop_words=write_file("the,and"), **parameters)("the")


@pytest.mark.parametrize("content", ["云原生,区块链", "云原生 区块链", "云原生 0.5", "云原生/n"])
def test_user_word_file_warns_about_joined_fields(write_file, content):
    with pytest.warns(UserWarning, match="read as one word"):
        Analyzer(user_words=write_file(content))("云原生")


@pytest.mark.filterwarnings("error")
def test_user_word_file_keeps_last_field_that_is_not_a_tag(write_file):
    analyzer = Analyzer(user_words=write_file("hot dog\nopen ai\ne-mail eng\n一不做，二不休"))
    assert analyzer("Hot dog, Open AI e-mail") == ["hot dog", "open ai", "e-mail"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"stop_words": ["e-mail", "如果你有时间", "the"]}, "splits or normalizes 2 of the stop"),
        ({"user_words": ["云原生"], "strip_accents": "ascii"}, "erases the user_words"),
        ({"synonyms": {"the": "a"}, "stop_words": "english"}, "are stop words or not tokens"),
        ({"synonyms": {"new york": "nyc"}, "tokenizer": str.split}, "stop words or not tokens"),
        ({"token_pattern": r"[A-Z]+-\d+"}, "Set lowercase=False"),
    ],
)
def test_ineffective_setting_warns(parameters, message):
    with pytest.warns(UserWarning, match=message):
        Analyzer(**parameters)("JIRA-123")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "pattern", [r"\S+", r"(?i)[A-Z]+", r"[A-Za-z]+", r"(?P<W>[\u4E00-\u9FA5])"]
)
def test_token_pattern_does_not_warn_about_syntax(pattern):
    assert Analyzer(token_pattern=pattern)("猫 a")


def test_user_words_combine_files_and_words(write_file):
    files = [write_file("云原生 brand\n", "gbk"), write_file("new york 5 ns\n", "gbk")]
    analyzer = Analyzer(user_words=[*files, "e-mail"], encoding="gbk")
    assert analyzer("云原生 New York e-mail") == ["云原生", "new york", "e-mail"]
    with pytest.raises(ValueError, match=r"Pass it as a pathlib\.Path"):
        Analyzer(user_words=[str(files[0])])("a")


@pytest.mark.parametrize(
    ("parameter", "content", "message"),
    [
        ("user_words", "猫咪\n云原生 nz 1000", "Line 2 .* jieba's"),
        ("user_words", "云原生,500,n", "Line 1 .* jieba's"),
        ("user_words", '"云原生" 5', "Line 1 .* jieba's"),
        ("user_words", "\n", "empty file"),
        ("synonyms", "tv\ttelevision", "Line 1 .* Solr's"),
        ("synonyms", "tv =>", "Line 1 .* Solr's"),
        ("synonyms", "# tv, telly", "only comments"),
    ],
)
def test_word_list_file_rejects_invalid_content(write_file, parameter, content, message):
    with pytest.raises(ValueError, match=message):
        Analyzer(**{parameter: write_file(content)})("a")


def test_synonyms_mapping_replaces_words():
    analyzer = Analyzer(synonyms={"番茄": "西紅柿", "tv": ["telly", "TV set"]})
    assert analyzer("番茄 西红柿 telly tv set") == ["西红柿", "西红柿", "tv", "tv"]


def test_synonyms_file_applies_to_stems_and_is_stored(write_file, tmp_path):
    path = write_file("# Solr\ncar, automobile\nNew York, big apple => nyc\nauto => automobile\n")
    save(Analyzer(synonyms=path, stemmer="english"), tmp_path / "analyzer")
    path.unlink()
    text = "Automobiles autos cars in New York"
    analyzer = load(tmp_path / "analyzer")
    assert analyzer(text) == ["car", "car", "car", "in", "nyc"]
    assert analyzer.get_spans(text)[-1] == ("nyc", 26, 34)


def test_synonyms_apply_to_existing_corpus():
    vectorizer = BowVectorizer(analyzer=Analyzer(synonyms={"telly": "tv"}))
    assert vectorizer.fit_transform(Corpus(["tv telly"])).toarray().tolist() == [[2]]
