"""Training and encoding on an accelerator, compared with the CPU."""

import numpy as np
import pytest
from sklearn.base import clone

from sktext import QuickThoughtEmbedder, SkipThoughtEmbedder, load, save
from tests.neural.samples import SMALL_PARAMETERS, VECTORS, make_documents

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.accelerator.is_available(), reason="needs an accelerator")

EMBEDDERS = [
    QuickThoughtEmbedder(),
    QuickThoughtEmbedder(VECTORS, direction="combine", pooling="last", context_size=2),
    SkipThoughtEmbedder(n_sampled=20),
    SkipThoughtEmbedder(VECTORS, direction="combine", n_sampled=None, early_stopping=True),
]


@pytest.fixture(params=EMBEDDERS, ids=["quick", "quick_combine", "skip", "skip_combine"])
def embedder(request):
    return clone(request.param).set_params(**SMALL_PARAMETERS, device="auto", batch_size=64)


def test_fit_matches_cpu(embedder):
    documents = make_documents(60)
    embedder.set_params(dropout=0, max_words=100).fit(documents).partial_fit(documents)
    expected = clone(embedder).set_params(device="cpu").fit(documents).partial_fit(documents)
    np.testing.assert_allclose(embedder.loss_curve_, expected.loss_curve_, rtol=1e-3)
    np.testing.assert_allclose(
        embedder.transform(documents), expected.transform(documents), atol=0.02
    )


def test_fit_learns_under_inference_mode_and_autocast(embedder):
    embedder.set_params(learning_rate=0.01, max_epochs=8)
    with torch.inference_mode(), torch.autocast(torch.accelerator.current_accelerator().type):
        assert embedder.fit(make_documents(400)).score(make_documents(100, seed=1)) > 0.6


def test_saved_model_encodes_equally_on_cpu(embedder, tmp_path):
    texts = ["", "unseen words", *make_documents(30)]
    save(embedder.set_params(max_length=5).fit(texts[2:]), tmp_path / "model")
    on_cpu = load(tmp_path / "model", mmap=True).set_params(device="cpu")
    np.testing.assert_allclose(embedder.transform(texts), on_cpu.transform(texts), atol=1e-5)


def test_fit_preserves_global_state(embedder):
    def get_global_state():
        rng_state = torch.get_device_module().get_rng_state().tolist()
        return rng_state, torch.backends.cuda.matmul.fp32_precision

    expected = get_global_state()
    embedder.fit(make_documents(10))
    assert get_global_state() == expected
