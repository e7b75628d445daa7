"""Files of format version 1 load, and give the results that the release that wrote them gave.

fixtures/v1-objects.tar.xz holds ``<case>.sktext`` and the recorded calls ``<case>.json`` for each
case, and `write_version_1.py` defines the cases. Never regenerate the archive: if a test fails,
fix the migration. Select a family with, for example, ``-k bm25-``.
"""

import json
import tarfile
from pathlib import Path

import pytest

import sktext

from .recorded_calls import assert_matches, run_call

with tarfile.open(Path(__file__).parent / "fixtures" / "v1-objects.tar.xz") as archive:
    FILES = {member.name: archive.extractfile(member).read() for member in archive}
CASE_NAMES = sorted(name.removesuffix(".sktext") for name in FILES if name.endswith(".sktext"))

pytestmark = pytest.mark.filterwarnings("ignore:The word vectors know only")


@pytest.fixture(params=CASE_NAMES)
def case_name(request):
    if request.param.startswith("neural-"):
        pytest.importorskip("torch")
    return request.param


@pytest.fixture
def model_path(case_name, tmp_path):
    path = tmp_path / "model.sktext"
    path.write_bytes(FILES[f"{case_name}.sktext"])
    return path


def check_recorded_calls(instance, case_name):
    """Replay the calls in order. Those after `partial_fit` or `remove` see the updated object."""
    recording = json.loads(FILES[f"{case_name}.json"])
    assert type(instance).__name__ == recording["class"]
    for index, call in enumerate(recording["calls"]):
        location = f"{case_name}, call {index}: {call['path']}"
        assert_matches(run_call(instance, call), call["expected"], location, call.get("atol", 2e-5))


@pytest.mark.parametrize("mmap", [False, True], ids=["read", "mmap"])
def test_load_reproduces_recorded_results(case_name, model_path, mmap):
    check_recorded_calls(sktext.load(model_path, mmap=mmap), case_name)


def test_save_preserves_results_of_loaded_object(case_name, model_path):
    sktext.save(sktext.load(model_path), model_path)
    check_recorded_calls(sktext.load(model_path), case_name)
