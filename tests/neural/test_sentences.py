import pytest
from hypothesis import given
from hypothesis import strategies as st

from sktext.neural.sentences import split_sentences


@pytest.mark.parametrize(
    "marked",
    [
        "It rained. |We stayed in! |Did you? |Yes",
        "the cat sat. |the dog ran ! |why ? |nobody knows .",
        "Great food. |i loved it.",
        "Mr. Knightley met Dr. J. R. Smith in St. Louis. |So did I. |He left.",
        "It costs 3.50 at example.com, e.g. in the U.S. Army. |Good.",
        "Cats, dogs, etc. are pets. |See No. 5, figs etc. |Then stop.",
        "It isn't. |It was John's. |Fine.",
        '"Stop!" he said. |"Why?" |She ran. |(It was late.) |Oh! dear me.',
        "Well... perhaps. |Or not... |Who knows.",
        "Sorrow came.|--Miss Taylor married.",
        "人生如戏。|戏如人生！|是吗？！|是的",
        "他说：“走吧。”|我们就走了。|「好。」|她笑了。",
        "很好吃!|下次再来.|真的?|OK!|好",
        "我……我不知道...也许吧。|请看报告.doc和3.5版。|谢谢．|再见",
        "我用Python。|It is fast. |真的。",
        "यह घर है। |वह बड़ा है।",
        "CHAPTER I\n|Emma was rich\r\n\r\n|床前明月光\n|疑是地上霜",
    ],
)
def test_split_sentences_finds_marked_boundaries(marked):
    assert split_sentences(marked.replace("|", "")) == [s.strip() for s in marked.split("|")]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_split_sentences_joins_wrapped_lines(newline):
    start = "It was a very long and a very dull evening, and all that time"
    text = newline.join([start, "Emma was bored. " + start, "", "She left."])
    assert split_sentences(text) == [f"{start} Emma was bored.", start, "She left."]
    start = "很" * 35 + "喜"
    assert split_sentences(f"{start}{newline}欢。好。") == [f"{start}欢。", "好。"]


@given(st.text(st.sampled_from('aB. !?"”\n…。猫-\ud800') | st.characters()))
def test_split_sentences_removes_only_whitespace(text):
    sentences = split_sentences(text)
    assert all(sentence and sentence == sentence.strip() for sentence in sentences)
    assert "".join("".join(sentences).split()) == "".join(text.split())


def test_split_sentences_rejects_list():
    with pytest.raises(ValueError, match="text must be a string"):
        split_sentences(["One. Two."])
