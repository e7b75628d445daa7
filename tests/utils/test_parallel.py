import threading
from concurrent.futures import CancelledError

import pytest
from joblib import parallel_config

from sktext.utils.parallel import count_threads, map_threads, raise_if_canceled


def test_map_threads_cancels_running_items_after_error():
    started, canceled_items = threading.Event(), []

    def run_item(item):
        if item == 0:
            started.wait(60)
            raise ValueError("first")
        started.set()
        try:
            for _ in range(6000):
                raise_if_canceled()
                threading.Event().wait(0.01)
        except CancelledError:
            canceled_items.append(item)

    with pytest.raises(ValueError, match="first"):
        list(map_threads(run_item, [0, 1], 2))
    assert canceled_items == [1]


def test_count_threads_obeys_joblib_configuration():
    assert count_threads(None) == 1
    with parallel_config(n_jobs=3):
        assert (count_threads(None), count_threads(2)) == (3, 2)
