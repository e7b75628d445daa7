"""Splitting Chinese and English running text into sentences."""

import re
from collections.abc import Iterator

# These almost never end a sentence.
_NONFINAL_ABBREVIATIONS = re.compile(
    "mr|mrs|ms|messrs|mme|mlle|dr|prof|rev|hon|gen|col|capt|lt|sgt|gov|sen|rep|st|mt|vs|cf|viz"
)
# These end a sentence only if a capital letter follows.
_AMBIGUOUS_ABBREVIATIONS = re.compile(
    "etc|al|inc|ltd|co|corp|jr|sr|esq|no|nos|fig|eq|vol|ch|pp|approx|dept"
    "|jan|feb|mar|apr|jun|jul|aug|sep|sept|oct|nov|dec"
)
_UNAMBIGUOUS_TERMINATORS = frozenset("。｡！？।؟")
_TERMINATOR = re.compile(r"""([.．!?…。｡！？।؟]+)(["'”’)\]_」』）》】]*)""")
_NEXT_CHARACTER = re.compile(r"""((?:\s|--|—)*)["'“‘(\[_]*(.?)""")
_LAST_WORD = re.compile(r"(?<![\w'’])[a-z]+\Z", re.IGNORECASE)
_HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]")
_WRAPPED_WIDTHS = range(50, 121)


def split_sentences(text: str) -> list[str]:
    """Split a text into sentences. Only whitespace is removed.

    A sentence ends at Chinese or Western terminal punctuation and any closing quotes, but not after
    an initial or a common abbreviation. A line break also ends it, unless the line is 50 to 120
    columns wide and so was probably wrapped.

    Parameters
    ----------
    text : str

    Returns
    -------
    sentences : list of str

    Examples
    --------
    >>> split_sentences('Dr. Li paid $3.50. "Why?" she asked. 他说：“好。”然后走了。')
    ['Dr. Li paid $3.50.', '"Why?" she asked.', '他说：“好。”', '然后走了。']
    """
    if not isinstance(text, str):
        raise ValueError(f"text must be a string; got a {type(text).__name__}.")
    has_capitals = text != text.lower()
    sentences = []
    for paragraph in _generate_paragraphs(text):
        start = 0
        for terminator in _TERMINATOR.finditer(paragraph):
            if _is_sentence_end(paragraph, terminator, has_capitals):
                sentences.append(paragraph[start : terminator.end()].strip())
                start = terminator.end()
        if remainder := paragraph[start:].strip():
            sentences.append(remainder)
    return sentences


def _generate_paragraphs(text: str) -> Iterator[str]:
    """Yield the lines, and join those that were wrapped."""
    parts: list[str] = []
    for line in text.splitlines():
        # A Han character has three bytes and fills two columns.
        width = (len(line) + len(line.encode("utf-8", "surrogatepass"))) // 2
        if line := line.strip():
            # Chinese is wrapped anywhere, even inside a word.
            if parts and not (_HAN.match(parts[-1][-1]) or _HAN.match(line)):
                parts.append(" ")
            parts.append(line)
        if not line or width not in _WRAPPED_WIDTHS:
            yield "".join(parts)
            parts = []
    yield "".join(parts)


def _is_sentence_end(text: str, terminator: re.Match[str], has_capitals: bool) -> bool:
    marks, closing_marks = terminator.groups()
    if not _UNAMBIGUOUS_TERMINATORS.isdisjoint(marks):
        return True
    start = terminator.start()
    separator, next_character = _NEXT_CHARACTER.match(text, terminator.end()).groups()  # type: ignore[union-attr]
    if start and _HAN.match(text, start - 1):
        # Not at an ellipsis (我……我), nor inside a file name (报告.doc).
        is_ellipsis = marks.endswith(("…", ".."))
        return not is_ellipsis and bool(marks != "." or separator or not next_character.isascii())
    if not separator:
        return marks[-1] in "!?" and bool(_HAN.match(next_character))
    if marks != "." or closing_marks:
        return not (has_capitals and next_character.islower())
    last_word = _LAST_WORD.search(text, max(start - 8, 0), start)
    word = last_word[0] if last_word else ""
    is_initial = len(word) == 1 and word != "I"
    if is_initial or _NONFINAL_ABBREVIATIONS.fullmatch(word.lower()):
        return False
    return next_character.isupper() or not _AMBIGUOUS_ABBREVIATIONS.fullmatch(word.lower())
