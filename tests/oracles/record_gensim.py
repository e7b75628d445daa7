"""Regenerate gensim.npz, the outputs of gensim that the tests compare sktext with.

gensim has no build for Python 3.14, so run this on 3.13, from the repository root:

    uv run --no-project --python 3.13 --with gensim --with POT \\
        python -m tests.oracles.record_gensim "$SKTEXT_DATA"

This script must not import sktext.
"""

import argparse
import hashlib
import json
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np

from . import gensim_data

SENTENCES = [
    ["the", "cat", "sat", "on", "the", "mat"],
    ["a", "dog", "chased", "the", "cat", "up", "a", "tree"],
    ["北京", "是", "中国", "的", "首都"],
]
UNICODE_WORDS = ["a", "abc", "Cab", "CAB", "bc", "猫", "Ｂ", "Straße", "é", "a\0b", "abcabcabcab"]


def describe_keyed_vectors(name, keyed_vectors):
    """Return the public arrays and JSON-compatible attributes of `keyed_vectors`."""
    public = {key: value for key, value in vars(keyed_vectors).items() if not key.startswith("_")}
    arrays = {key: value for key, value in public.items() if isinstance(value, np.ndarray)}
    attributes = {
        key: value
        for key, value in public.items()
        if isinstance(value, int) or key in ("index_to_key", "key_to_index")
    }
    return {
        f"{name}.attributes": json.dumps(attributes | {"array_names": list(arrays)}),
        **{f"{name}.{key}": array for key, array in arrays.items()},
    }


def make_keyed_vectors(words, matrix, count=0):
    from gensim.models import KeyedVectors

    keyed_vectors = KeyedVectors(np.shape(matrix)[1], count=count)
    keyed_vectors.add_vectors(words, matrix)
    return keyed_vectors


def record_models():
    from gensim.models import FastText, Word2Vec

    options = {"vector_size": 8, "min_count": 1, "workers": 1}
    word2vec = Word2Vec(SENTENCES, **options).wv
    tables = {
        "word2vec": word2vec,
        "unfilled_rows": make_keyed_vectors(["cat", "dog"], [[1, 2], [3, 4]], count=3),
        "fasttext_unicode": FastText([UNICODE_WORDS], bucket=97, **options).wv,
        "fasttext_small": FastText(SENTENCES[:2], bucket=16, **options | {"vector_size": 4}).wv,
    }
    outputs = {"word2vec.cat": word2vec["cat"]}
    for min_n, max_n in [(3, 6), (1, 2)]:
        name = f"fasttext_{min_n}_{max_n}"
        tables[name] = FastText(SENTENCES, bucket=997, min_n=min_n, max_n=max_n, **options).wv
        outputs[f"{name}.query_vectors"] = tables[name][gensim_data.FASTTEXT_QUERY_WORDS]
    for name, keyed_vectors in tables.items():
        outputs |= describe_keyed_vectors(name, keyed_vectors)
    return outputs


def record_means():
    words, matrix, documents = gensim_data.make_mean_inputs()
    keyed_vectors = make_keyed_vectors(words, matrix)
    return {"mean": [keyed_vectors.get_mean_vector(row, pre_normalize=False) for row in documents]}


def record_distances(data_directory):
    datasets = {"sentences": gensim_data.TEXTS}
    for name in gensim_data.DATASET_LINE_COUNTS:
        datasets[name] = gensim_data.read_dataset_texts(data_directory, name)
    outputs = {}
    for name, texts in datasets.items():
        documents = [gensim_data.tokenize_text(text) for text in texts]
        keyed_vectors = make_keyed_vectors(*gensim_data.make_wmd_table(documents))
        outputs[f"wmdistance.{name}"] = [keyed_vectors.wmdistance(*p) for p in pairwise(documents)]
    return outputs


def record_file_digests():
    keyed_vectors = make_keyed_vectors(*gensim_data.make_large_table())
    outputs = {}
    with tempfile.TemporaryDirectory() as directory:
        for name, options in gensim_data.FILE_FORMATS.items():
            path = Path(directory, name)
            keyed_vectors.save_word2vec_format(path, **options)
            outputs[f"sha256.{name}"] = hashlib.sha256(path.read_bytes()).hexdigest()
    return outputs


def main():
    import gensim

    parser = argparse.ArgumentParser(description="Regenerate gensim.npz.")
    parser.add_argument("data_directory", type=Path, help="directory of the public data sets")
    data_directory = parser.parse_args().data_directory
    np.savez_compressed(
        gensim_data.RECORDING_PATH,
        version=gensim.__version__,
        **record_models(),
        **record_means(),
        **record_distances(data_directory),
        **record_file_digests(),
    )


if __name__ == "__main__":
    main()
