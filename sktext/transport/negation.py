"""Negation scope detection in English and Chinese."""

import re
from collections.abc import Callable, Collection
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ..text.boundaries import CLAUSE, NONE, SPACE
from ..text.characters import HAN_WORD
from ..text.corpus import Corpus
from ..utils.validation import warn

_NEGATOR = (
    r"not?|never|none|nobody|nothing|nowhere|neither|nor|cannot|without|hardly|scarcely|barely"
    r"|\w*n['’]t|(?:ca|do|does|did|is|are|was|were|has|have|had|could|would|should|ai)nt"
    # Segmentation often merges 不 or 没 with adjacent characters: 不好, 从没, 打不开. Most
    # longer words that contain one are idioms, such as 不可思议.
    r"|(?=.{1,3}$).*[不没沒].*|.*(?:不[好是会能要太]|不怎么|不知道|不给力|没有).*"
    r"|[无無未别別勿甭]|[无無]法|[无無]需|毫[无無]|[并並][无無未非]|[尚从從]未|未[能曾必]|绝非"
)
# Words and phrases that contain a negator but are not negations.
_EXCEPTION = (
    r"\b(?:not (?:only|just)|no (?:doubt|wonder)|nothing but)\b"
    r"|不[错錯过過仅僅但断斷少久管论論禁停如然妨免愧赖]|不同(?!意)|不得[不了]|不好意思"
    r"|[对對了]不起|差不多|[说說]不定|[怪恨巴]不得|[忍禁]不住|要不|[淹埋沉出吞]没|没错"
    r"|(\S)[不没沒]\1"  # a question such as 好不好
    r"|[无無][论論线数锡比聊奈]|未来|[特区分性类告级识差个派辨鉴离]别|别[人的墅]"
)
_COMPOUND_NEGATOR = (
    r"(?:千万|[可就请都也你先])?别.{0,2}|(?:[毫绝全暂并]无|[从暂尚并]未|[并绝]非|[请切]勿|无法).*"
    r"|无[人需效用关货]|未[到见收发].?|.+不(?:了|[上下进出起][来去])"
)
_LEXICALIZED_EXCEPTION = (
    r"不(?:锈|粘[锅涂]|动产|干胶|倒翁|冻[液港]|饱和|[孕育]症|等[号式]|列颠|丹|料|光(?![滑亮])|时(?![尚髦])|乏|由得)"
    r"|[大免少]不了|冷不丁|无(?:人机|疑|可厚非)|毫无疑问"
    r"|别[处名扭致国称号样家离集字院针具有业]|[就可]别说"
)
_NO_MATCH = r"(?!)"


class _Rules(NamedTuple):
    """Each pattern except `negator` must match at, or across, the negating character."""

    negator: re.Pattern  # matches a whole token
    exception: re.Pattern  # within the token, or across tokens of one character
    spanning_exception: re.Pattern  # across any tokens
    complement: re.Pattern  # also negates the preceding token, which is its verb


NEGATION_RULES = {
    "token": _Rules(*map(re.compile, (_NEGATOR, f"{_EXCEPTION}|没收", _NO_MATCH, _NO_MATCH))),
    "clause": _Rules(
        re.compile(f"{_NEGATOR}|{_COMPOUND_NEGATOR}"),
        re.compile(f"{_EXCEPTION}|{_LEXICALIZED_EXCEPTION}"),
        re.compile(r"(\S{1,2})[不没]\1|没收(?![到货])"),  # a question such as 能/不能
        re.compile(r"不(?:了(?!解)|掉|[上下进出起][来去])"),
    ),
}
NEGATION_RULES["whitespace"] = NEGATION_RULES["clause"]
_CONJUNCTIONS = frozenset(
    "but however although though because 但 但是 可是 不过 然而 却 而是 只是 因为 所以".split()  # noqa: SIM905
)
_CONTEXT_OFFSETS = np.array([-2, -1, 0, 1, 2])


def normalize_negators(negators: Any, corpus: Corpus) -> tuple[str, ...] | None:
    """Validate `negators`, and return them normalized like `corpus`, case-folded and sorted."""
    if negators is None:
        return None
    is_list = isinstance(negators, Collection) and not isinstance(negators, str)
    if not is_list or not all(isinstance(word, str) for word in negators):
        raise ValueError(f"negators must be a list of words, or None; got {repr(negators)[:60]}.")
    config = corpus.analyzer.config
    words = sorted({config.normalizer(word) for word in negators})
    # A word that is split in isolation can be one token in context, or in pretokenized input.
    unseen = compress(words, corpus.words.vocabulary.find(words) < 0)
    analyzer = corpus.analyzer.set_params(stemmer=None)
    if unmatchable := [word for word in unseen if word not in analyzer(word)]:
        warn(
            f"The analyzer splits or drops the negators {unmatchable[:5]}, so they will not match. "
            "Write them as its tokens, add them to Analyzer(user_words=...), or remove them from "
            "its stop_words."
        )
    return tuple(sorted({word.casefold() for word in words}))


def find_negated_tokens(
    corpus: Corpus, scope: int, negators: Collection[str] | None, rules_name: str
) -> np.ndarray:
    """Return the mask of the negators in ``corpus.words``, and the `scope` tokens after each.

    A scope also ends with the text, at a conjunction such as "but", and except with the rules
    ``"token"``, at the end of the clause.
    """
    rules, mode = NEGATION_RULES[rules_name], corpus.analyzer.chinese
    words = [word.casefold() for word in corpus.words.vocabulary.tolist()]
    is_clause_start = np.zeros(len(corpus.words.ids) + 1, bool)
    if rules_name != "token":
        is_clause_start[:-1] = corpus.boundaries == CLAUSE
    if rules_name == "whitespace":
        is_clause_start[1:-1] |= _find_han_clause_spaces(corpus, words)
    is_clause_start[corpus.words.offsets] = True
    is_scanned = np.ones(len(is_clause_start), bool)
    if mode == "chars+bigrams" and negators is None:  # a bigram follows its first character
        is_bigram = _test_words(lambda word: len(word) == 2 and HAN_WORD.fullmatch(word), words)
        is_scanned[:-1] = ~is_bigram[corpus.words.ids] | is_clause_start[:-1]
    word_ids, boundaries = (
        corpus.words.ids[is_scanned[:-1]],
        is_clause_start[is_scanned].nonzero()[0],
    )

    is_candidate = rules.negator.fullmatch if negators is None else set(negators).__contains__
    starts = indices = _test_words(is_candidate, words)[word_ids].nonzero()[0]
    clauses = boundaries.searchsorted(indices, "right")
    ends = boundaries[clauses]
    if negators is None:
        windows = indices[:, None] + _CONTEXT_OFFSETS
        is_inside = (windows >= boundaries[clauses - 1, None]) & (windows < ends[:, None])
        window_ids = np.where(is_inside, word_ids.take(windows, mode="clip"), -1)
        contexts = np.array([*words, ""], object)[window_ids].tolist()
        shifts = np.array([_find_scope_start(c, rules, mode == "bigrams") for c in contexts], int)
        if mode == "search" and rules_name != "token":  # the whole word decides for its parts
            pairs = zip(indices.tolist(), ends.tolist(), strict=True)
            shifts[[_is_word_part(word_ids[i:end], words) for i, end in pairs]] = 1
        starts, indices, ends = (array[shifts <= 0] for array in (indices + shifts, indices, ends))

    is_conjunction = _test_words(_CONJUNCTIONS.__contains__, words)[word_ids]
    conjunctions = np.append(is_conjunction.nonzero()[0], len(word_ids))
    ends = np.minimum(ends, conjunctions[conjunctions.searchsorted(indices, "right")])
    scope_ends = np.zeros(len(word_ids), np.int64)
    np.maximum.at(scope_ends, starts, np.minimum(ends, indices + min(scope, len(word_ids)) + 1))
    is_negated = np.maximum.accumulate(scope_ends) > np.arange(len(word_ids))
    return is_negated[is_scanned[:-1].cumsum() - 1]


def _find_han_clause_spaces(corpus: Corpus, words: list[str]) -> np.ndarray:
    """Return whether white space starts a Chinese clause, at each token but the first.

    A space is no punctuation in a text that is already segmented, where no Han words are adjacent.
    A removed stop word leaves a space too.
    """
    tokens, boundaries = corpus.words, corpus.boundaries[1:]
    if any(map(HAN_WORD.fullmatch, corpus.analyzer.config.stop_words)):
        return np.zeros(len(boundaries), bool)
    is_han = _test_words(HAN_WORD.fullmatch, words)[tokens.ids]
    is_between_han = is_han[:-1] & is_han[1:]
    rows = np.arange(len(tokens)).repeat(tokens.lengths)[1:]
    is_unsegmented = np.isin(rows, rows[is_between_han & (boundaries == NONE)])
    return is_between_han & is_unsegmented & (boundaries == SPACE)


def _test_words(predicate: Callable[[str], Any], words: list[str]) -> np.ndarray:
    return np.fromiter(map(bool, map(predicate, words)), bool, len(words))


def _is_word_part(word_ids: np.ndarray, words: list[str]) -> bool:
    """Return whether the first token is one of the n-grams that precede a word in search mode."""
    part, *following = (words[i] for i in word_ids[:8])
    is_ngram = len(part) > 1 and not part.isascii()
    return is_ngram and any(part in word and part != word for word in following)


def _find_scope_start(context: list[str], rules: _Rules, are_bigrams: bool) -> int:
    """Return the start of the scope relative to the middle of five tokens, or 1 if it has none."""
    before, word, after = context[:2], context[2], context[3:]
    if word.isascii():
        return int(bool(rules.exception.match(f"{word} {after[0]}")))
    if word in "不没沒" and before[1] and before[1] == after[0]:
        return 1
    left, right = "".join(before), "".join(after)
    lexical_left = lexical_right = ""
    if are_bigrams:
        lexical_left = left = "".join(token[:1] for token in before)
        lexical_right = right = "".join(token[-1:] for token in after)
    elif len(word) == 1:
        lexical_left, lexical_right = (
            "".join(token if len(token) == 1 else " " for token in side) for side in (before, after)
        )
    index, lexical_text = max(*map(word.find, "不没沒"), 0), lexical_left + word + lexical_right
    if _matches_across(rules.exception, lexical_text, len(lexical_left) + index):
        return 1
    if _matches_across(rules.spanning_exception, left + word + right, len(left) + index):
        return 1
    return -bool(left and not index and rules.complement.match(word + right))


def _matches_across(pattern: re.Pattern, text: str, index: int) -> bool:
    """Return whether a match of `pattern` includes ``text[index]``."""
    matches = (pattern.match(text, start) for start in range(index + 1))
    return any(match and match.end() > index for match in matches)
