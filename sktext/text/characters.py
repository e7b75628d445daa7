"""The class of each character, from which the kernels find word boundaries."""

import re
import unicodedata

from . import _scan_kernels as classes
from .repertoire import is_newer_character

WORD_BOUNDARIES = ("unicode", "alphanumeric")
REGEX = "regex"  # the rules of a compiled `token_pattern`, whose word characters are those of \w

HAN_WORD = re.compile("[\u4e00-\u9fd5]+")  # the range that jieba segments
RARE_HAN_RANGES = "\u3007\u3400-\u4dbf\u9fd6-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_RARE_HAN = re.compile(f"[{RARE_HAN_RANGES}]")
_EMOJI = re.compile("[\u231a\u231b\u23e9-\u23fa\u2600-\u27bf\u2b00-\u2b55\U0001f000-\U0001faff]")
_CLAUSE_PUNCTUATION = ".,;:!?~—…。，；：！？،؛؟।"
# Scripts are identified by the first word of the Unicode character name.
_NGRAM_SCRIPTS = ("HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR")
_SPACED_SCRIPTS = (
    *("LATIN", "GREEK", "CYRILLIC", "ARMENIAN", "GEORGIAN", "HEBREW", "ARABIC", "SYRIAC"),
    *("THAANA", "DEVANAGARI", "BENGALI", "GURMUKHI", "GUJARATI", "ORIYA", "TAMIL", "TELUGU"),
    *("KANNADA", "MALAYALAM", "SINHALA", "TIBETAN", "MONGOLIAN", "ETHIOPIC", "BOPOMOFO", "YI"),
)
_SCRIPT_CLASSES = {name: classes.NGRAM + i for i, name in enumerate(_NGRAM_SCRIPTS)} | {
    name: classes.WORD + i for i, name in enumerate(_SPACED_SCRIPTS)
}


def classify_character(character: str, rules: str) -> int:
    """Return the class under `rules`, which is `REGEX` or one of `WORD_BOUNDARIES`."""
    if character.isspace():
        return classes.SPACE
    if character in _CLAUSE_PUNCTUATION:
        return classes.CLAUSE
    if rules == REGEX:
        return classes.WORD if character.isalnum() or character == "_" else classes.GAP
    if HAN_WORD.match(character):
        return classes.HAN
    if _RARE_HAN.match(character):
        return classes.RARE_HAN
    category = "Cn" if is_newer_character(character) else unicodedata.category(character)
    if category[0] in "LN":
        return _classify_letter(character) if rules == "unicode" else classes.WORD
    if rules == "unicode" and category in ("So", "Cn") and _EMOJI.match(character):
        return classes.FLAG if "\U0001f1e6" <= character <= "\U0001f1ff" else classes.EMOJI
    if character in "_'":
        return classes.JOINER
    return classes.MARK if category[0] == "M" else classes.GAP


def _classify_letter(character: str) -> int:
    if character in "々〆":
        return classes.RARE_HAN
    script = re.split("[ -]", unicodedata.name(character, "").removeprefix("HALFWIDTH "))[0]
    return _SCRIPT_CLASSES.get(script, classes.WORD)
