"""Stop words, user words and synonyms, from the built-in lists, from iterables or from files."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..utils.io import read_lines
from ..utils.validation import check_integer, warn
from .characters import HAN_WORD

# Function words only. Negations are left out, because dropping them reverses a text's meaning.
_ENGLISH = """
a about above after again all also am an and any are as at be because been before being below
between both but by can could did do does doing down during each for from further had has have
having he her here hers herself him himself his how i if in into is it its itself just may me
might more most must my myself of off on once only or other our ours ourselves out over own
same shall she should so some such than that the their theirs them themselves then there these they
this those through to too under until up upon very was we were what when where whether which
while who whom whose why will with would you your yours yourself yourselves
"""
_CONTRACTIONS = """
could've he'd he'll i'd i'll i'm i've it'd it'll might've must've she'd she'll should've that'll
they'd they'll they're they've we'd we'll we're we've who'd who'll who've would've you'd you'll
you're you've
"""
# The remainders of contractions, where an apostrophe separates tokens.
_CLITICS = "d ll m re s ve"
_CHINESE = """
的 地 得 了 着 过 之 所 吗 呢 吧 啊 呀 嘛 哦 啦 么 我 你 您 他 她 它 我们 你们 他们
她们 它们 咱们 自己 这 那 这个 那个 这些 那些 这里 那里 这样 那样 这么 那么 此 其 该 各
每 某 什么 哪 哪个 哪些 哪里 谁 怎么 怎样 如何 为什么 是 在 和 与 及 以及 或 或者 而
而且 并 并且 但 但是 可是 然而 因为 所以 因此 如果 虽然 于是 然后 则 就 也 都 又 还 才
很 把 被 给 让 对 对于 关于 从 向 于 以 为 为了 由 由于 跟 个 一个 一些 等 等等 已
已经 将
"""
# The other languages that Snowball stems and that stopwordsiso has a list for.
_LANGUAGE_CODES = dict(
    entry.split(":")
    for entry in """
    arabic:ar armenian:hy basque:eu catalan:ca czech:cs danish:da dutch:nl esperanto:eo estonian:et
    finnish:fi french:fr german:de greek:el hindi:hi hungarian:hu indonesian:id irish:ga italian:it
    lithuanian:lt norwegian:no persian:fa polish:pl portuguese:pt romanian:ro russian:ru sesotho:st
    spanish:es swedish:sv turkish:tr ukrainian:uk
    """.split()  # noqa: SIM905
)
STOP_LIST_NAMES = ("english", "chinese", *_LANGUAGE_CODES)

MAX_WORD_LENGTH = 1000
_MAX_FREQUENCY = 10**12
# jieba's tags. Unless it follows Han characters, another field is part of the word: hot dog.
_TAG = re.compile("[a-z]|a[dgn]|d[fg]|m[gq]|n[grstwz]|nrt|nrfg|r[grz]|tg|u[dgjlvz]|v[dginq]|zg|eng")
_FILE_NAME = re.compile(r".+\.(?:csv|dic|dict|txt|utf8)")
# The columns of other segmenters' dictionaries: 云原生,500,n and 云原生 nz 1000.
_OTHER_FORMAT = re.compile(
    r".*[一-鿕](?:[,;]\s*\d+(?:[,;]\s*[a-z]+)?|,[a-z]+(?:,\d+)?|(?:\s+[a-z]{1,3}\s+\d+)+)"
)
# Several words, or a word with a weight or a tag: 云原生,区块链 and 云原生 0.5 and 云原生/n.
_JOINED_FIELDS = re.compile(r"[一-鿕](?:[\s,，;；、|]+[一-鿕]|\s\d*\.\d+$|/[a-z]{1,3}$)")


def find_files(source: Any, str_is_path: bool = True) -> list[Any]:
    """Return the paths in a word list parameter."""
    if isinstance(source, os.PathLike) or (str_is_path and isinstance(source, str)):
        return [source]
    items = source if isinstance(source, list | tuple) else ()
    return [item for item in items if isinstance(item, os.PathLike)]


def read_stop_words(
    source: Any, encoding: str = "utf-8", keeps_contractions: bool = True
) -> frozenset[str]:
    """Read a stop list. `keeps_contractions` is whether "we've" is one token."""
    if source is None:
        return frozenset()
    if isinstance(source, str):
        names = source.split("+")
        if not set(names) <= set(STOP_LIST_NAMES):
            raise ValueError(
                f"stop_words={source!r} is not a built-in list. Use a list of words, a "
                f"pathlib.Path to a file of them, or names joined by '+': {STOP_LIST_NAMES}."
            )
        return frozenset().union(*(_get_stop_list(name, keeps_contractions) for name in names))
    words = []
    for item in _check_items("stop_words", source):
        if isinstance(item, str):
            words.append(item)
        else:  # in Snowball's files, a comment follows a vertical bar
            lines = (line for _, line in _read_entries("stop_words", item, encoding))
            words += filter(None, (re.split(r"(?:^|\s)\|(?=.)", line)[0].strip() for line in lines))
    return frozenset(words)


def _get_stop_list(name: str, keeps_contractions: bool) -> Iterable[str]:
    if name == "english":
        return (f"{_ENGLISH} {_CONTRACTIONS if keeps_contractions else _CLITICS}").split()
    if name == "chinese":
        return _CHINESE.split()
    import stopwordsiso  # reads all its lists on import

    return stopwordsiso.stopwords(_LANGUAGE_CODES[name])


def read_user_words(source: Any, encoding: str) -> list[tuple[str, int]]:
    """Return each word with its frequency, which is -1 if it is omitted."""
    if source is None:
        return []
    entries = []
    for item in _check_items("user_words", source):
        if isinstance(source, str) or not isinstance(item, str):
            entries += _read_user_word_file(item, encoding)
        elif isinstance(source, Mapping) and source[item] is not None:
            entries.append((item, check_integer(f"The frequency of {item!r}", source[item])))
        else:
            entries.append((item, -1))
    for word, frequency in entries:
        if len(word) > MAX_WORD_LENGTH or frequency > _MAX_FREQUENCY:
            raise ValueError(
                f"The user word {word[:20]!r} exceeds the limits of {MAX_WORD_LENGTH} characters "
                f"and a frequency of {_MAX_FREQUENCY:,}. Each line or item must be one word."
            )
    return entries


def _read_user_word_file(path: Any, encoding: str) -> list[tuple[str, int]]:
    lines = _read_entries("user_words", path, encoding)
    entries = [_parse_user_word(line, number, path) for number, line in lines]
    joined = [word for word, _ in entries if _JOINED_FIELDS.search(word)]
    if 2 * len(joined) > len(entries):  # a few are idioms, such as 一不做，二不休
        warn(
            f"The user_words file {path} has lines such as {joined[0][:60]!r}, each of which is "
            "read as one word. Write one 'word [frequency] [tag]' on each line."
        )
    return entries


def _parse_user_word(line: str, number: int, path: Any) -> tuple[str, int]:
    """Read ``word [frequency] [tag]``, where the word may contain spaces."""
    if _OTHER_FORMAT.fullmatch(line) or line[0] == '"' == line.split()[0][-1]:
        raise ValueError(
            f"Line {number} of {path} is {line[:60]!r}. The expected format is jieba's: "
            "word [frequency] [tag], separated by spaces and without quotes."
        )
    *fields, last = line.split()
    if not fields:
        return last, -1
    if last.isdecimal():
        return " ".join(fields), int(last)
    if len(fields) > 1 and fields[-1].isdecimal() and last.isascii() and last.isalpha():
        return " ".join(fields[:-1]), int(fields[-1])
    is_tag = _TAG.fullmatch(last) or (HAN_WORD.search(line) and re.fullmatch("[a-z]+", last))
    return " ".join(fields if is_tag else [*fields, last]), -1


def read_synonyms(source: Any, encoding: str) -> list[list[str]]:
    """Return groups of equivalent words, with the canonical word first."""
    groups = _read_synonym_groups(source, encoding)
    if long_words := [word for group in groups for word in group if len(word) > MAX_WORD_LENGTH]:
        raise ValueError(
            f"The synonym {long_words[0][:20]!r} exceeds the limit of {MAX_WORD_LENGTH} "
            "characters. Separate the entries of a group by commas."
        )
    return groups


def _read_synonym_groups(source: Any, encoding: str) -> list[list[str]]:
    if source is None:
        return []
    if isinstance(source, str | os.PathLike):
        lines = _read_entries("synonyms", source, encoding)
        if groups := [_parse_synonyms(line, n, source) for n, line in lines if line[0] != "#"]:
            return groups
        raise ValueError(f"synonyms={str(source)!r} has only comments. Add words, or pass None.")
    if not isinstance(source, Mapping):
        raise ValueError(f"synonyms must be a mapping or a path; got {repr(source)[:60]}.")
    groups = []
    for word, value in source.items():
        group = [word, *value] if isinstance(value, list | tuple) else [value, word]
        if len(group) < 2 or not all(isinstance(entry, str) and entry.strip() for entry in group):
            raise ValueError(f"synonyms must map words to words; got {word!r}: {value!r}.")
        groups.append(group)
    return groups


def _parse_synonyms(line: str, number: int, path: Any) -> list[str]:
    """Read Solr's ``a, b`` or ``a, b => c``, in which a backslash escapes a character."""
    sides = re.split(r"(?<!\\)=>", line)
    entries = [entry for side in sides[::-1] for entry in re.split(r"(?<!\\)[,，]", side)]
    group = [re.sub(r"\\(.)", r"\1", entry).strip() for entry in entries if entry.strip()]
    if len(sides) > 2 or len(group) < 2 or not all(map(str.strip, sides)) or line[0] == '"':
        raise ValueError(
            f"Line {number} of {path} is {line[:60]!r}. The expected format is Solr's: "
            "'tv, television' or 'telly, tv => television', without quotes."
        )
    return group


def _read_entries(name: str, path: Any, encoding: str) -> Iterator[tuple[int, str]]:
    if not os.path.exists(path):
        raise FileNotFoundError(f"{name}={str(path)!r} is not a file. Pass a path or the words.")
    try:
        lines = list(read_lines(path, encoding=encoding))
    except LookupError:
        raise ValueError(f"encoding must be the name of a codec; got {encoding!r}.") from None
    except ValueError as error:
        if not isinstance(error.__context__, UnicodeError):
            raise
        raise ValueError(f"{error} Or name its encoding: Analyzer(encoding='gbk').") from None
    if not lines:
        raise ValueError(f"{name}={str(path)!r} is an empty file. Add words, or pass None.")
    return iter(lines)


def _check_items(name: str, source: Any) -> list[Any]:
    """Return the words and paths of a word list parameter."""
    if isinstance(source, str | os.PathLike):
        return [source]
    if not isinstance(source, Iterable) or iter(source) is source:
        raise ValueError(f"{name} must be a list or set of words; got {source!r}.")
    for item in source:
        if not isinstance(item, str | os.PathLike):
            raise ValueError(f"{name} must contain strings only, or paths; got {item!r}.")
        if isinstance(item, str) and _FILE_NAME.fullmatch(item) and os.path.isfile(item):
            raise ValueError(f"{name} contains the file name {item!r}. Pass it as a pathlib.Path.")
    items = [str(item) if isinstance(item, str) else item for item in source]
    # The order of a set differs between processes, and the order of user words matters.
    return sorted(items, key=str) if isinstance(source, set | frozenset) else items
