"""The inputs that `record_gensim.py` gives to gensim, and readers for its recorded outputs.

This module imports neither gensim nor sktext. It tokenizes with a regular expression and uses
`RandomState`, whose stream NumPy never changes, so the recordings outlive changes to the defaults.
"""

import gzip
import json
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np

RECORDING_PATH = Path(__file__).with_name("gensim.npz")
TEXTS = [
    "Obama speaks to the media in Illinois.",
    "The president greets the press in Chicago.",
    "",
    "今天的天气很好，我们去公园散步。",
    "我们今天不去公园，因为天气不好。",
]
DATASET_LINE_COUNTS = {"bbcsport/all": 20, "waimai/all": 200, "stsb-en/dev": 200}
FASTTEXT_QUERY_WORDS = ["cat", "catlike", "斑马线", "naïve", "z", "😀"]
FILE_FORMATS = {
    "binary": {"binary": True},
    "text": {},
    "text_without_header": {"write_header": False},
}


def load_output(name):
    """Return the array that gensim produced for `name`."""
    with np.load(RECORDING_PATH) as recording:
        return recording[name]


def load_keyed_vectors(name):
    """Return a stub with the recorded public attributes of the gensim `KeyedVectors` `name`."""
    attributes = json.loads(load_output(f"{name}.attributes").item())
    arrays = {key: load_output(f"{name}.{key}") for key in attributes.pop("array_names")}
    return SimpleNamespace(**attributes, **arrays)


def load_model(name):
    """Return a stub of a `Word2Vec` or `FastText` model, which holds its vectors in `wv`."""
    return SimpleNamespace(wv=load_keyed_vectors(name))


def tokenize_text(text):
    """Split `text` into lowercase ASCII words and single Han characters."""
    return re.findall(r"[a-z0-9]+|[\u4e00-\u9fff]", text.lower())


def read_dataset_texts(data_directory, name):
    """Return the first texts of the public data set `name`."""
    (path,) = Path(data_directory).glob(f"{name}.tsv*")
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [row.split("\t")[1] for row in data.decode().split("\n")[1 : DATASET_LINE_COUNTS[name]]]


def make_wmd_table(documents):
    """Return words and random vectors for the token lists `documents`, omitting one word in 9."""
    words = list(dict.fromkeys(word for document in documents for word in document))
    del words[5::9]
    return words, np.random.RandomState(0).normal(size=(len(words), 50)).astype(np.float32)


def make_mean_inputs():
    """Return words, their vectors, and token lists that also contain unknown words."""
    random_state = np.random.RandomState(0)
    words = [f"w{i}" for i in range(60)]
    matrix = random_state.normal(0.3, 1, (50, 12)).astype(np.float32)
    lengths = [*range(12), 1024, 2500]
    documents = [["w1", *random_state.choice(words, length).tolist()] for length in lengths]
    return words[:50], matrix, documents


def make_large_table():
    """Return 12,000 words and vectors whose magnitudes span 60 powers of ten."""
    random_state = np.random.RandomState(0)
    scales = [[float(f"1e{exponent}")] for exponent in random_state.randint(-30, 30, 12_000)]
    matrix = (random_state.normal(size=(12_000, 50)) * scales).astype(np.float32)
    return [f"词{i}" for i in range(len(matrix))], matrix


def serialize_word2vec(words, matrix, binary=False, write_header=True):
    """Return the bytes of `save_word2vec_format`. Tests compare them with the recorded SHA-256."""
    lines = [b"%d %d\n" % matrix.shape] if write_header else []
    for word, vector in zip(words, matrix, strict=True):
        values = vector.tobytes() if binary else f"{' '.join(map(str, vector))}\n".encode()
        lines.append(f"{word} ".encode() + values)
    return b"".join(lines)
