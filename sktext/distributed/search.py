"""joblib's Dask back end, for searches whose estimators contain a large Corpus or WordVectors."""

import io
import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from joblib import parallel_config

from ..text.corpus import Corpus
from ..utils.validation import import_extra
from ..vectors.word_vectors import WordVectors
from ._graphs import Constant, ignore_large_graph_warning

_MIN_SHARED_SIZE = 2**16  # bytes


@contextmanager
def dask_backend(client: Any = None) -> Iterator[None]:
    """Run joblib's work on Dask, with each `Corpus` and `WordVectors` sent to a worker once.

    Under the plain ``parallel_config(backend="dask")``, an estimator's parameters are sent with
    every task. Here they stay on the workers until the block ends, as do a large `X` and `y`, and
    so does what is derived from a corpus, such as its BM25 postings.

    Parameters
    ----------
    client : distributed.Client, default=None
        By default, the current client.
    """
    import_extra("distributed", "dask")
    with parallel_config(backend="dask", **{} if client is None else {"client": client}) as config:
        backend = config["backend"]
        shared = _SharedArguments(backend.client)
        submit = backend.submit

        def submit_packed(batch: Any, callback: Any = None) -> Any:
            batch.items = [shared.pack(*call) for call in batch.items]
            return submit(batch, callback)

        backend.submit = submit_packed
        with ExitStack() as stack:
            stack.enter_context(ignore_large_graph_warning())
            stack.callback(shared.release)
            # Between two tasks, Dask's memory manager would drop all copies but one.
            if backend.client.amm.running():
                backend.client.amm.stop()
                stack.callback(backend.client.amm.start)
            yield


class _SharedArguments:
    """Converts the large arguments of calls into dependencies of their tasks."""

    def __init__(self, client: Any) -> None:
        self._client = client
        # Each entry references its value, so that the id is not reused.
        self._futures: dict[int, tuple[Any, Any]] = {}

    def pack(self, function: Callable, args: tuple, kwargs: dict) -> tuple[Callable, tuple, dict]:
        from cloudpickle import Pickler
        from dask.sizeof import sizeof

        large_ids = {id(arg) for arg in args if sizeof(arg) > _MIN_SHARED_SIZE}
        dependencies: dict[Any, int] = {}

        def register_value(value: Any) -> int | None:
            if not isinstance(value, Corpus | WordVectors) and id(value) not in large_ids:
                return None
            if id(value) not in self._futures:
                # Not scattered: the scheduler can send it again after the loss of any worker.
                self._futures[id(value)] = value, self._client.submit(Constant(value), pure=False)
            return dependencies.setdefault(self._futures[id(value)][1], len(dependencies))

        pickler = Pickler(file := io.BytesIO())
        pickler.persistent_id = register_value
        pickler.dump((function, args, kwargs))
        return _unpack_and_call, (file.getvalue(), *dependencies), {}

    def release(self) -> None:
        for _, future in self._futures.values():
            future.release()
        self._futures.clear()


def _unpack_and_call(packed: bytes, *shared: Any) -> Any:
    unpickler = pickle.Unpickler(io.BytesIO(packed))
    unpickler.persistent_load = shared.__getitem__  # type: ignore[method-assign]
    function, args, kwargs = unpickler.load()
    return function(*args, **kwargs)
