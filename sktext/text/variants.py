"""Spelling variants that NFKC keeps distinct: Chinese scripts, apostrophes, points and accents."""

import re
import unicodedata
from functools import cache
from importlib.resources import files

# Both scripts use these, so they are converted only within known words. Each has three bytes.
_AMBIGUOUS_HAN = {"乾".encode(): "干".encode(), "瞭".encode(): "了".encode()}
SCRIPT_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃₄₅₆₇₈₉"
# A subscript after a letter stays attached, so that CO₂ equals CO2.
_SCRIPT_NUMBER = re.compile(r"[⁰¹²³⁴-⁹]+|(?<=\d)[₀-₉]+")
# Emoji skin tones, tatweel, and the optional points of Arabic and Hebrew.
_OPTIONAL_MARKS = re.compile(
    "[\U0001f3fb-\U0001f3ff\u0640\u064b-\u0652\u0670"
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7]"
)
_DIACRITICS = re.compile("[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff]")
# Letters that have no decomposition.
_PLAIN_LETTERS = str.maketrans(
    dict(zip("łŁøØđĐðÐħĦŧŦı", "lLoOdDdDhHtTi", strict=True))
    | {"æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "þ": "th", "Þ": "TH", "ß": "ss"}
)
_LETTER_VARIANTS = {"ё": "е", "Ё": "Е", "İ": "I", "ʼ": "'", "⁄": "/", "‐": "-"}
# The result of "İ".lower(), and the keycap, which ends the number that it encloses.
_LETTER_VARIANTS |= {"i\u0307": "i", "\u20e3": " "}


class _CompatibilityTable(dict[int, str]):
    """A lazy table for `str.translate`, for the characters that NFKC would join to a number."""

    def __missing__(self, code_point: int) -> str:
        result = character = chr(code_point)
        if character.isdecimal():
            result = str(int(character))
        elif character not in SCRIPT_DIGITS and (
            unicodedata.category(character) == "No"
            or any(map(str.isdecimal, unicodedata.normalize("NFKC", character)))
        ):
            result = f" {character} "
        self[code_point] = result
        return result


# The full-width comma separates clauses, also between digits.
_COMPATIBILITY = _CompatibilityTable(str.maketrans({"‘": "'", "´": "'", "，": ", "}))


def prepare_variants(text: str) -> str:
    """Apply the replacements that must precede NFKC."""
    return _SCRIPT_NUMBER.sub(r" \g<0> ", text.translate(_COMPATIBILITY))


def fold_variants(text: str) -> str:
    """Apply the replacements that follow NFKC."""
    for variant, plain in _LETTER_VARIANTS.items():
        text = text.replace(variant, plain)
    return _OPTIONAL_MARKS.sub("", text)


def strip_accents(text: str, mode: str) -> str:
    """Remove accents as scikit-learn does."""
    from sklearn.feature_extraction import text as sklearn_text  # slow to import

    return getattr(sklearn_text, f"strip_accents_{mode}")(text)


def strip_diacritics(text: str, mode: str) -> str:
    """Remove accents. Mode "unicode" keeps the marks that distinguish kana, Thai or Indic words."""
    text = _DIACRITICS.sub("", unicodedata.normalize("NFD", text)).translate(_PLAIN_LETTERS)
    return strip_accents(text, mode) if mode == "ascii" else unicodedata.normalize("NFC", text)


def simplify_han(text: str) -> str:
    """Convert traditional characters and radicals to simplified characters."""
    text = text.translate(_read_simplified_tables()[0])
    data = bytearray(text.encode("utf-8", "surrogatepass"))
    simplify_ambiguous_han(memoryview(data))
    return data.decode("utf-8", "surrogatepass")


def simplify_ambiguous_han(buffer: memoryview) -> None:
    """Convert 乾 and 瞭 in place, in UTF-8 whose other characters are simplified."""
    data = buffer.tobytes()
    for traditional, simplified in _AMBIGUOUS_HAN.items():
        start = -1
        while (start := data.find(traditional, start + 1)) >= 0:
            word_pattern = _read_simplified_tables()[1]
            if word_pattern.match(data, start) or word_pattern.match(data, max(start - 3, 0)):
                buffer[start : start + 3] = simplified


@cache
def _read_simplified_tables() -> tuple[dict[int, str], re.Pattern[bytes]]:
    """Each entry of the file is a character or word, followed by its simplified form."""
    entries = (files(__package__) / "data" / "simplified.txt").read_text("utf-8").split()
    characters = {ord(entry[0]): entry[1] for entry in entries if len(entry) == 2}
    words = "|".join(entry[:2] for entry in entries if len(entry) == 4)
    return characters, re.compile(f"(?:{words})(?!隆|坤|望)".encode())
