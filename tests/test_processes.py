"""Start-up, workers and interrupts, which need real processes."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest

from sktext import Analyzer, BM25Ranker, SIFEmbedder, WMDSimilarity
from tests.contract import TEXTS


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=os.environ | environment, **options)


def test_public_imports_load_no_heavy_library():
    code = (
        "import sys, sklearn; before = set(sys.modules)\n"
        "from sktext import *; from sktext.evaluation import *\n"
        "heavy = {'torch', 'ot', 'jieba', 'dask', 'matplotlib', 'tokenizers'}\n"
        "print(sorted(heavy & set(sys.modules) - before))"
    )
    assert run_python(code).communicate() == ("[]\n", "")


TOKENIZE = "from sktext import Analyzer; print(*Analyzer()('Two WORDS'))"


def test_processes_can_compile_concurrently(tmp_path):
    processes = [run_python(TOKENIZE, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(3)]
    assert [process.communicate() for process in processes] == [("two words\n", "")] * 3
    assert run_python(TOKENIZE, NUMBA_CACHE_DIR=str(tmp_path)).communicate()[0] == "two words\n"


def transform_texts(estimator):
    result = estimator.transform(TEXTS * 300)[:8]
    return (result.toarray() if hasattr(result, "toarray") else result).round(5).tolist()


@pytest.mark.filterwarnings("ignore:.*use of fork")
@pytest.mark.parametrize("method", ["spawn", "fork"][: 1 + hasattr(os, "fork")])
def test_worker_processes_reproduce_results(method):
    options = {"analyzer": Analyzer(user_words=["北京天安门"]), "n_jobs": 2}
    estimators = [
        estimator_class(**options).fit(TEXTS)
        for estimator_class in (BM25Ranker, SIFEmbedder, WMDSimilarity)
    ]
    expected = list(map(transform_texts, estimators))
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert list(pool.map(transform_texts, estimators, timeout=300)) == expected


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_keyboard_interrupt_stops_search_threads():
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from sktext import BM25Ranker, Corpus\n"
        "ranker = BM25Ranker(n_jobs=2, k1=0).fit(['a b'] * 1_000_000)\n"
        "queries = Corpus(['a b'] * 1_000_000)\n"
        "ranker.search(queries[:2])\n"
        "import os, threading; threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()\n"
        "ranker.search(queries, k=1)"
    )
    process = run_python(code)
    try:
        assert "KeyboardInterrupt" in process.communicate(timeout=120)[1]
    finally:
        process.kill()
    assert process.returncode == -signal.SIGINT
