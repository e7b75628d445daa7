"""The stages after splitting: stop words, synonyms, stems and subwords."""

from functools import cached_property
from typing import Self

from ..utils.immutable import Immutable
from .config import AnalyzerConfig
from .stemming import StemTable
from .subwords import derive_subwords
from .tokens import TokenSequences
from .words import SplitTexts


class AnalyzedTexts(Immutable):
    """Texts under one `AnalyzerConfig`. `split_texts` has the words without stop words."""

    split_texts: SplitTexts
    _config: AnalyzerConfig
    _had_stop_words: bool

    @classmethod
    def from_split_texts(cls, texts: SplitTexts, config: AnalyzerConfig, **fields: object) -> Self:
        """Remove the stop words. The later stages run on first use.

        :meta private:
        """
        kept, analyzed = config.remove_stop_words(texts), cls.__new__(cls)
        state = analyzed.__dict__
        state.update(fields, split_texts=kept, _config=config, _had_stop_words=kept is not texts)
        if not config.synonyms:
            state["words"] = kept.words
        return analyzed

    @cached_property
    def words(self) -> TokenSequences:
        return self.split_texts.words.replace_terms(self._config.word_synonyms)

    @cached_property
    def stem_table(self) -> StemTable | None:
        """The stem of each distinct word, or None without a stemmer.

        :meta private:
        """
        return self._config.stem_words(self.words.vocabulary)

    @cached_property
    def terms(self) -> TokenSequences:
        if self._config.stemmer is None or (table := self.stem_table) is None:
            return self.words
        stems = self.words.remap_ids(table.stem_ids, table.stems)
        return stems.replace_terms(self._config.stem_synonyms)

    @cached_property
    def subwords(self) -> AnalyzedTexts | None:
        """The parts of the words of each text, or None if there are none.

        :meta private:
        """
        if (parts := derive_subwords(self.split_texts, self._config)) is None:
            return None
        return AnalyzedTexts.from_split_texts(SplitTexts.from_tokens(parts), self._config)

    @cached_property
    def features(self) -> TokenSequences:
        """The terms of each text, followed by its subwords if ``subwords=True``.

        :meta private:
        """
        if not self._config.uses_subwords() or self.subwords is None:
            return self.terms
        return TokenSequences.join_rows([self.terms, self.subwords.terms])
