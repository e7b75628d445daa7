"""The networks and their losses, compared with torch's GRU and with NumPy reference code."""

import numpy as np
import pytest
from scipy.special import expit, log_softmax

torch = pytest.importorskip("torch")

from sktext import QuickThoughtEmbedder, SkipThoughtEmbedder, WordVectors  # noqa: E402
from sktext.neural._torch.gru import run_grus  # noqa: E402
from sktext.neural._torch.losses import SkipThoughtLoss, compute_inclusion_probabilities  # noqa: E402
from sktext.neural._torch.optimizer import TrainingNetwork  # noqa: E402
from sktext.neural._torch.softmax import compute_cross_entropy  # noqa: E402
from sktext.neural.architecture import BOUNDARY, INPUT_RMS, N_RESERVED, UNKNOWN  # noqa: E402
from sktext.neural.batches import pack_sentences  # noqa: E402
from sktext.neural.documents import Documents, parse_documents  # noqa: E402
from sktext.neural.model import WordLookup  # noqa: E402
from sktext.utils.arrays import compute_offsets  # noqa: E402

DOCUMENTS = [
    ["the cat sat", "it purred", "a dog came by the door", "run"],
    ["rain fell on the cat", "the dog sat"],
]
SENTENCES = [(d, i, s) for d, doc in enumerate(DOCUMENTS) for i, s in enumerate(doc)]
WORDS = sorted({word for *_, sentence in SENTENCES for word in sentence.split()})
VECTORS = WordVectors(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 5)))
SMALL = {"hidden_size": 6, "embedding_size": 4, "dropout": 0, "random_state": 0}


def run_reference_gru(inputs, recurrent):
    states = [np.zeros(len(recurrent))]
    for projected in inputs:
        x, u = np.split(projected, 3), np.split(states[-1] @ recurrent, 3)
        reset, update = expit(x[0] + u[0]), expit(x[1] + u[1])
        states.append(update * states[-1] + (1 - update) * np.tanh(x[2] + reset * u[2]))
    return np.array(states[1:])


def get_embedding_rows(model, words):
    return [N_RESERVED + i if i >= 0 else UNKNOWN for i in model.vocabulary.find(words)]


def encode_reference(model, member, tower, sentence):
    architecture, weights, words = model.architecture, model.weights, sentence.split()
    words = words[: architecture.max_length]
    per_tower = np.split(weights[f"{member}.recurrent"], len(architecture.towers))
    recurrent, parts = iter(per_tower[architecture.towers.index(tower)]), []
    for channel in architecture.channels:
        if channel == "fixed":
            rows = VECTORS.get(words)
            rows = INPUT_RMS * rows / np.sqrt((rows**2).mean(1, keepdims=True))
        else:
            rows = weights[f"{member}.{tower}.words"][get_embedding_rows(model, words)]
        name = f"{member}.{tower}.{channel}"
        for i, matrix in enumerate(weights[f"{name}.input"]):
            inputs = rows[:: -1 if i else 1] @ matrix + weights[f"{name}.bias"][i]
            states = run_reference_gru(inputs, next(recurrent))
            parts.append(states[-1] if architecture.pooling == "last" else states.mean(0))
    return np.concatenate(parts)


def compute_skip_thought_loss(model):
    weights, losses = model.weights, []
    for member in model.architecture.members:
        for d, i, sentence in SENTENCES:
            thought = encode_reference(model, member, "f", sentence)
            for side, j in (("previous", i - 1), ("next", i + 1)):
                if 0 <= j < len(DOCUMENTS[d]):
                    name = f"{member}.{side}"
                    rows = [BOUNDARY, *get_embedding_rows(model, DOCUMENTS[d][j].split()), BOUNDARY]
                    rows = rows[: model.architecture.max_length + 2]
                    inputs = weights[f"{member}.f.words"][rows[:-1]] @ weights[f"{name}.input"]
                    inputs += weights[f"{name}.bias"] + thought @ weights[f"{name}.condition"]
                    states = run_reference_gru(inputs, weights[f"{name}.recurrent"][0])
                    logits = states @ weights[f"{member}.output"].T
                    logits = log_softmax(logits + weights[f"{member}.output_bias"].T, axis=1)
                    losses += [-logits[step, row] for step, row in enumerate(rows[1:])]
    return np.mean(losses)


def compute_quick_thought_loss(model, context_size):
    losses = []
    for member in model.architecture.members:
        f, g = (
            np.array([encode_reference(model, member, t, s) for *_, s in SENTENCES]) for t in "fg"
        )
        logits = f @ g.T
        np.fill_diagonal(logits, 0)
        for (d, i, _), row in zip(SENTENCES, log_softmax(logits, axis=1), strict=True):
            is_neighbor = [e == d and 0 < abs(i - j) <= context_size for e, j, _ in SENTENCES]
            losses.append(-row[is_neighbor].mean())
    return np.mean(losses)


def compute_next_loss(embedder):
    """Return the loss of the current weights. An epoch is one batch here."""
    return embedder.partial_fit(DOCUMENTS).loss_curve_[-1]


def make_network(embedder, device, dropout=0):
    corpus, offsets, _ = parse_documents(DOCUMENTS, None)
    lookup, rng = WordLookup(embedder.model_, corpus.words.vocabulary), np.random.default_rng(0)
    network = TrainingNetwork(embedder.model_, lookup, torch.device(device), dropout, rng)
    return network, Documents(corpus.words, offsets)


@pytest.mark.parametrize(
    "options", [{}, {"direction": "uni", "pooling": "last"}, {"direction": "combine"}]
)
@pytest.mark.parametrize("max_length", [3, 50])
def test_skip_thought_loss_matches_reference(options, max_length):
    embedder = SkipThoughtEmbedder(**SMALL, **options, max_length=max_length, learning_rate=0.05)
    expected = compute_skip_thought_loss(embedder.set_params(max_epochs=8).fit(DOCUMENTS).model_)
    assert compute_next_loss(embedder) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"channels": "fixed"},
        {"channels": "learned", "direction": "uni", "pooling": "last", "max_length": 3},
        {"channels": "both", "direction": "combine", "context_size": 2},
    ],
)
def test_quick_thought_loss_matches_reference(options):
    embedder = QuickThoughtEmbedder(VECTORS, **SMALL, **options, learning_rate=0.05, max_epochs=8)
    expected = compute_quick_thought_loss(embedder.fit(DOCUMENTS).model_, embedder.context_size)
    assert compute_next_loss(embedder) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("pooling", ["mean", "last"])
def test_transform_concatenates_towers(pooling):
    embedder = QuickThoughtEmbedder(VECTORS, channels="both", direction="combine", **SMALL)
    model = embedder.set_params(pooling=pooling).fit(DOCUMENTS).model_
    parts = [encode_reference(model, m, t, "the dog purred") for t in "fg" for m in ("uni", "bi")]
    unit = [part / np.linalg.norm(part) for part in parts]
    for normalize, expected in ((True, unit), (False, parts)):
        result = embedder.set_params(normalize=normalize).transform(["The dog purred."])
        np.testing.assert_allclose(result[0], np.concatenate(expected), atol=1e-6)


@pytest.mark.parametrize("pooling", [None, "sum", "last"])
def test_run_grus_matches_torch_states_and_gradients(pooling):
    rng, lengths = np.random.default_rng(0), np.array([3, 7, 1, 7, 4])
    offsets, ids = compute_offsets(lengths), rng.integers(9, size=lengths.sum())
    table = torch.tensor(rng.normal(size=(9, 5)), dtype=torch.float32, requires_grad=True)
    reference = torch.nn.GRU(5, 19, bias=False, bidirectional=True)
    for weight in reference.parameters():
        weight.data[:] = torch.from_numpy(rng.normal(0, 0.4, weight.shape))
    by_sentence = []
    for sentence in np.split(ids, offsets[1:-1]):
        forwards, backwards = reference(table[sentence])[0].chunk(2, 1)
        by_sentence.append(torch.stack((forwards, backwards.flip(0))))

    packed = pack_sentences(ids, offsets[:-1], lengths)
    matrices, recurrent = (
        torch.stack(directions).mT for directions in zip(*reference.all_weights, strict=True)
    )
    inputs = table[packed.word_ids] @ matrices
    actual = run_grus(inputs, packed.tokens, recurrent, packed.step_sizes, pooling)
    if pooling is None:
        expected = [
            by_sentence[i][:, step] for i, step in zip(*packed.locate_tokens(), strict=True)
        ]
    else:
        expected = [s.sum(1) if pooling == "sum" else s[:, -1] for s in by_sentence]
        actual = actual[:, packed.ranks]
    expected = torch.stack(expected, 1)
    torch.testing.assert_close(actual, expected)

    weights, upstream = (
        (table, *reference.parameters()),
        torch.tensor(rng.normal(size=actual.shape)),
    )
    gradients = (torch.autograd.grad(output, weights, upstream) for output in (actual, expected))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("scale", [1, 300])
def test_cross_entropy_matches_torch(scale, monkeypatch):
    monkeypatch.setattr("sktext.neural._torch.softmax._BLOCK_LOGITS", 20)
    rng = np.random.default_rng(0)
    shapes, columns = ((11, 4), (7, 4), 7, 11), torch.tensor(rng.integers(7, size=11))
    values = [torch.tensor(rng.normal(0, scale, shape), requires_grad=True) for shape in shapes]
    states, weights, bias, target_logits = values
    logits = (states @ weights.T + bias).index_put((torch.arange(11), columns), target_logits)
    expected = torch.nn.functional.cross_entropy(logits, columns, reduction="sum")
    actual = compute_cross_entropy(*values, columns)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(x / 3, values) for x in (actual, expected)))


def test_inclusion_probabilities_sum_to_sample_size():
    np.testing.assert_allclose(
        compute_inclusion_probabilities(np.array([1, 90, 3, 4.0]), 2), [1 / 8, 1, 3 / 8, 1 / 2]
    )
    assert compute_inclusion_probabilities(np.arange(1, 1000.0) ** -1, 100).sum() == pytest.approx(
        100
    )


def test_sampled_softmax_estimates_full_softmax():
    embedder = SkipThoughtEmbedder(**SMALL, learning_rate=0.02, max_epochs=4).fit(DOCUMENTS)
    network, documents = make_network(embedder, "cpu")
    loss_function, rng = SkipThoughtLoss(embedder.model_.counts, 8), np.random.default_rng(0)
    with torch.no_grad():
        draws = [loss_function(network, documents, np.arange(6), rng) for _ in range(100)]
    losses = [loss.item() / count for loss, count in draws]
    assert np.std(losses) > 0.01
    assert np.mean(losses) == pytest.approx(compute_skip_thought_loss(embedder.model_), abs=0.06)


def test_optimizer_matches_torch_adam():
    embedder = QuickThoughtEmbedder(VECTORS, **SMALL, channels="fixed", max_epochs=0).fit(DOCUMENTS)
    network, documents = make_network(embedder, "cpu")
    loss_function, weights = embedder._make_loss(embedder.model_), list(network.weights.values())
    copies = [weight.detach().clone() for weight in weights]
    adam = torch.optim.Adam(copies, lr=0.01, betas=(0.9, 0.99), eps=1e-12)
    for _ in range(4):
        loss_function(network, documents, np.arange(6), None)[0].backward()
        for copy, weight in zip(copies, weights, strict=True):
            copy.grad = weight.grad.clone()
        torch.nn.utils.clip_grad_norm_(copies, 5)
        adam.step()
        network.optimizer.step(0.01)
    torch.testing.assert_close(weights, copies, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "embedder", [SkipThoughtEmbedder(), QuickThoughtEmbedder(VECTORS, channels="both")]
)
def test_training_step_stays_on_device(embedder):
    """The meta device simulates a GPU: most operations raise an error on mixed devices."""
    embedder.set_params(**SMALL, max_epochs=0, max_words=5).fit(DOCUMENTS)
    (network, documents), rng = make_network(embedder, "meta", 0.1), np.random.default_rng(0)
    loss, _ = embedder._make_loss(embedder.model_)(network, documents, np.arange(6), rng)
    loss.backward()
    network.optimizer.step(0.01)
    assert {t.device.type for t in (loss, *network.weights.values())} == {"meta"}
