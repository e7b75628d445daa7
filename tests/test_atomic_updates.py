"""Readers and interrupts see an estimator before or after an update, never during it."""

import copy
import itertools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import sktext
from sktext import BM25Ranker, BM25Vectorizer, SIFEmbedder, TfidfVectorizer, WordVectors
from tests.contract import TEXTS, dense

PACKAGE_DIRECTORY = str(Path(sktext.__file__).parent)
VECTORS = WordVectors(["cat", "dog", "the", "a"], np.random.default_rng(0).normal(size=(4, 5)))
BATCH = ["a zebra and the cat", "dog zebra"]

pytestmark = pytest.mark.filterwarnings("ignore:The word vectors know only")


@pytest.fixture
def frequent_thread_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("frequent_thread_switches")
def test_concurrent_searches_match_a_model_of_the_index():
    """Each writer has a seeded history, so the states that a search may see can be listed."""
    n_writers, n_updates = 2, 60
    histories = []
    for writer in range(n_writers):
        rng, states = np.random.default_rng(writer), [frozenset({1000 * writer})]
        for step in range(1, n_updates + 1):
            if len(states[-1]) > 3 and rng.random() < 0.4:
                states.append(states[-1] - set(rng.choice(sorted(states[-1]), 2, False).tolist()))
            else:
                states.append(states[-1] | {1000 * writer + step, 1000 * writer + step + 500})
        histories.append(states)
    ranker = BM25Ranker().fit(["all 0", "all 1000"], ids=[0, 1000])
    ranker.search("all")
    finished_steps, is_done = [0] * n_writers, threading.Event()

    def write(writer):
        for old, new in itertools.pairwise(histories[writer]):
            if added := sorted(new - old):
                ranker.partial_fit([f"all {id_}" for id_ in added], ids=added)
            else:
                ranker.remove(old - new)
            finished_steps[writer] += 1

    def read(seed):
        rng = np.random.default_rng(seed)
        while not is_done.is_set():
            first_steps = list(finished_steps)
            target = int(rng.choice(sorted(histories[0][first_steps[0]])))
            everything, single = ranker.search(["all", str(target)], k=1000)
            ids, n_documents = set(everything.ids.tolist()), len(everything)
            for writer, states in enumerate(histories):
                possible = states[first_steps[writer] : finished_steps[writer] + 2]
                assert {id_ for id_ in ids if id_ // 1000 == writer} in possible
            assert single.ids.tolist() == [target] * (target in ids)
            np.testing.assert_allclose(
                everything.scores, np.log((n_documents + 1) / (n_documents + 0.5))
            )

    with ThreadPoolExecutor(5) as pool:
        readers = [pool.submit(read, seed) for seed in range(3)]
        try:
            list(pool.map(write, range(n_writers)))
        finally:
            is_done.set()
        for reader in readers:
            reader.result()
    assert set(ranker.ids_.tolist()) == histories[0][-1] | histories[1][-1]


@pytest.mark.usefixtures("frequent_thread_switches")
@pytest.mark.parametrize(
    ("estimator", "count_documents"),
    [
        (BM25Ranker(), lambda ranker: ranker.n_documents_),
        (TfidfVectorizer(), lambda model: 2 * np.exp(model.idf_[model.vocabulary_["cat"]] - 1) - 1),
        (SIFEmbedder(VECTORS, n_components=0), lambda embedder: embedder.counts_.n_texts),
    ],
    ids=["ranker", "vectorizer", "embedder"],
)
def test_concurrent_writers_lose_no_document(estimator, count_documents):
    estimator.partial_fit(["cat dog"])
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: estimator.partial_fit(["a dog"]), range(200)))
    assert count_documents(estimator) == pytest.approx(201)


def interrupt_at_line(update, estimator, line_count):
    """Raise KeyboardInterrupt at the given line event in sktext. Return whether it was reached."""
    counter = itertools.count()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(PACKAGE_DIRECTORY):
            return None
        if event == "line" and next(counter) == line_count:
            raise KeyboardInterrupt
        return trace

    previous_trace = sys.gettrace()
    sys.settrace(trace)
    try:
        update(estimator)
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous_trace)
    return False


def get_state(estimator):
    if isinstance(estimator, sktext.BaseRanker):
        return estimator.ids_.tolist(), estimator.similarity(BATCH).tolist()
    return dense(estimator.transform(BATCH)).tolist()


UPDATES = {
    "bm25-partial_fit": (BM25Ranker(), lambda ranker: ranker.partial_fit(BATCH * 4)),
    "bm25-remove": (BM25Ranker(), lambda ranker: ranker.remove([1])),
    "bm25-remove-most": (BM25Ranker(), lambda ranker: ranker.remove(range(6))),
    "bm25-fit": (BM25Ranker(), lambda ranker: ranker.fit(BATCH)),
    "tfidf-partial_fit": (TfidfVectorizer(), lambda model: model.partial_fit(BATCH)),
    "bm25-vectorizer-partial_fit": (BM25Vectorizer(), lambda model: model.partial_fit(BATCH)),
    "sif-partial_fit": (
        SIFEmbedder(VECTORS, n_components=1),
        lambda model: model.partial_fit(BATCH),
    ),
}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", UPDATES)
def test_interrupt_at_every_line_leaves_old_or_new_state(name):
    estimator, update = UPDATES[name]
    old_state = get_state(estimator.fit(TEXTS))
    new_state = get_state(update(copy.copy(estimator)))
    assert old_state != new_state
    for line_count in itertools.count():
        if not interrupt_at_line(update, duplicate := copy.copy(estimator), line_count):
            break
        if (state := get_state(duplicate)) != new_state:
            assert state == old_state
    assert line_count > 30
    assert get_state(update(estimator)) == new_state
