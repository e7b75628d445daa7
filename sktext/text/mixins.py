"""Mixins that adapt text estimators to scikit-learn's protocols."""

import inspect
from typing import Any, Self

from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from ..utils.cloning import CachedSignatureMixin, clone_with_shared
from .analyzer import Analyzer


class TextInputMixin(CachedSignatureMixin):
    """Mixin for an estimator whose `X` is a column of texts. It goes first among the bases."""

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters.

        Parameters
        ----------
        **parameters : dict
            A nested one, such as ``analyzer__stemmer``, also applies to the default analyzer.

        Returns
        -------
        self
        """
        is_default = getattr(self, "analyzer", False) in (None, "word")
        if is_default and any(name.startswith("analyzer__") for name in parameters):
            parameters = {"analyzer": Analyzer()} | parameters
        return super().set_params(**parameters)  # type: ignore[misc]

    def __sklearn_clone__(self) -> Self:
        # Clones share a method such as jieba.lcut, whose object cannot be copied.
        names = [name for name, value in vars(self).items() if inspect.ismethod(value)]
        return clone_with_shared(self, names, TextInputMixin)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.string = True
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.input_tags.allow_nan = True
        if tags.transformer_tags is not None:
            tags.transformer_tags.preserves_dtype = []
        return tags


class SparseTransformerMixin(TransformerMixin):
    """A transformer without ``set_output``, which scikit-learn would add to each subclass."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options | {"auto_wrap_output_keys": None})
