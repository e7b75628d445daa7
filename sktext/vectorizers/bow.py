"""Bag of words."""

from .base import BaseVectorizer


class BowVectorizer(BaseVectorizer):
    r"""Count the terms of each text. This replaces scikit-learn's ``CountVectorizer``.

    It has the same parameters, attributes and methods, but by default tokenizes as `Analyzer`
    does. Given ``token_pattern=r"(?u)\b\w\w+\b"``, a `tokenizer`, or character n-grams, the
    output equals scikit-learn's.

    Parameters
    ----------
    input : {"content", "filename", "file"}, default="content"
        Whether the rows are texts, paths to read, or objects with a ``read`` method.
    encoding : str, default="utf-8"
        The encoding of bytes and files.
    decode_error : {"strict", "ignore", "replace"}, default="strict"
        The error handler for bytes that are not in that encoding.
    strip_accents : {"unicode", "ascii"} or callable, default=None
        Remove accents. ``"ascii"`` also drops all other scripts.
    lowercase : bool, default=True
        Fold case.
    preprocessor : callable, default=None
        A function from a document to its text, in place of `lowercase` and `strip_accents`.
    tokenizer : callable, default=None
        A function from that text to its tokens.
    stop_words : str, list of str or Path, default=None
        Words to drop. With a `token_pattern` or `tokenizer`, "english" is scikit-learn's list.
    token_pattern : str, default=None
        A regular expression for tokens. Text is then only lowercased, not normalized.
    ngram_range : (int, int), default=(1, 1)
        The minimum and maximum number of tokens or characters in a term.
    analyzer : {"word", "char", "char_wb"}, Analyzer or callable, default="word"
        Terms are made of words, of characters, or of characters within space-padded words. An
        `Analyzer` returns the words. Any other function returns the final terms of a document.
    max_df, min_df : int or float, default=1.0 and 1
        Drop terms that are in more, or in fewer, documents than this. A float is a fraction.
    max_features : int, default=None
        Keep only this many of the most frequent terms.
    vocabulary : mapping of term to column, or iterable of terms, default=None
        Use these columns, and learn none.
    binary : bool, default=False
        Count each term at most once in a document.
    dtype : dtype, default=np.int64
        The type of the output.
    n_jobs : int, default=None
        Number of threads.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    vocabulary_ : dict of str to int
        The column of each term.
    fixed_vocabulary_ : bool
        Whether the vocabulary was passed.
    analyzer_ : Analyzer
        The analyzer in use.

    See Also
    --------
    TfidfVectorizer, BM25Vectorizer : Weighted counts.

    References
    ----------
    Harris (1954). Distributional structure.

    Examples
    --------
    >>> vectorizer = BowVectorizer()
    >>> vectorizer.fit_transform(["猫 猫 狗", "a dog"]).toarray()
    array([[0, 0, 1, 2],
           [1, 1, 0, 0]])
    >>> vectorizer.get_feature_names_out().tolist()
    ['a', 'dog', '狗', '猫']
    """
