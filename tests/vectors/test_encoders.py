from collections import Counter

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone

from sktext import TextEncoder, load, save
from sktext.vectors import encoders
from sktext.vectors.encoders import SharedEncoderMixin, as_encoder


class LengthModel:
    def __init__(self):
        self.counts = Counter()

    def encode(self, texts):
        self.counts.update(texts)
        return [[len(text), 0] for text in texts]


class PromptModel(LengthModel):
    def encode_query(self, texts):
        return [[len(text), 1] for text in texts]


class FunctionModel:
    def __init__(self, function):
        self.encode = function


class Holder(SharedEncoderMixin, BaseEstimator):
    def __init__(self, model=None):
        self.model = model


def test_encode_computes_each_text_once_across_wrappers():
    model = LengthModel()
    assert as_encoder(model).encode(["a", "bbb", "a"])[:, 0].tolist() == [1, 3, 1]
    assert as_encoder(model).encode(["cc", "bbb"], prompt="query")[:, 0].tolist() == [2, 3]
    assert model.counts == {"a": 1, "bbb": 1, "cc": 1}


def test_encode_applies_available_prompt():
    encoder = TextEncoder(PromptModel())
    results = [encoder.encode(["a"], prompt=prompt)[0, 1] for prompt in (None, "query", "document")]
    assert results == [0, 1, 0]


def test_encode_evicts_least_recently_used(monkeypatch):
    monkeypatch.setattr(encoders, "_CACHE_BYTES", 2 * (encoders._ENTRY_BYTES + 8))
    encoder = TextEncoder(model := LengthModel())
    for text in "abacab":
        encoder.encode([text])
    assert model.counts == {"a": 1, "b": 2, "c": 1}
    assert encoder.encode(["x" * size for size in range(9)])[:, 0].tolist() == list(range(9))


def test_as_encoder_discards_cache_after_fine_tuning():
    torch = pytest.importorskip("torch")

    class Model(torch.nn.Linear):
        def encode(self, texts):
            return self(torch.ones(len(texts), 1)).bfloat16()

    model = Model(1, 2)
    before = as_encoder(model).encode(["a"])
    model.bias.data += 8
    np.testing.assert_allclose(as_encoder(model).encode(["a"]), before + 8, atol=0.1)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ([1, 2], r"shape \(2, n_dimensions\)"),
        ([[1, 2]], r"got \(1, 2\)"),
        ([[1], [2, 3]], "not a matrix of numbers"),
        ([[1], [np.nan]], "NaN or infinity for 1 of 2"),
    ],
)
def test_encode_rejects_invalid_output(output, message):
    with pytest.raises(ValueError, match=message):
        TextEncoder(FunctionModel(lambda texts: output)).encode(["a", "b"])


def test_encode_rejects_changing_dimensions():
    encoder = TextEncoder(FunctionModel(lambda texts: np.ones((1, len(texts[0])))))
    encoder.encode(["a"])
    with pytest.raises(ValueError, match="1 dimensions, and then 2"):
        encoder.encode(["bb"])


def test_as_encoder_rejects_invalid_model(tmp_path):
    with pytest.raises(ValueError, match="object with encode"):
        as_encoder(7)
    with pytest.raises(FileNotFoundError, match="Found no model"):
        as_encoder(tmp_path / "missing")


def test_clone_shares_model():
    model = LengthModel()
    assert clone(Holder(model)).model is model
    assert clone(encoder := TextEncoder(model), safe=False) is encoder


def test_save_stores_name_and_revision(tmp_path):
    save(TextEncoder("organization/model", revision="abc"), tmp_path / "encoder")
    assert repr(load(tmp_path / "encoder")) == "TextEncoder('organization/model', revision='abc')"
    assert not TextEncoder(LengthModel()).is_storable
