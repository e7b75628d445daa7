"""User-defined steps of a vectorizer's analysis."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..text.corpus import Corpus
from ..text.rows import as_rows, is_missing


class Hooks(NamedTuple):
    """Callable parameters, and the build methods that a subclass overrides."""

    analyze: Callable | None
    preprocess: Callable | None
    tokenize: Callable | None

    def apply(self, X: Any, vectorizer: Any) -> Any:
        """Return the rows after the user-defined steps: texts or lists of tokens."""
        if not any(self) and vectorizer.input == "content":
            return X
        if isinstance(X, Corpus):
            raise ValueError(
                "A Corpus is already tokenized, so the vectorizer's input, preprocessor, tokenizer "
                "or analyzer function cannot apply. Pass the raw texts, or leave those unset."
            )
        steps = [step for step in self if step is not None]
        if self.analyze is None:
            steps.insert(0, vectorizer.decode)
        returns_tokens = self.analyze is not None or self.tokenize is not None

        def process_row(row: Any) -> Any:
            if type(row) is not str and is_missing(row):
                return None
            for step in steps:
                row = step(row)
            return list(row) if returns_tokens else row

        return map(process_row, as_rows(X))
