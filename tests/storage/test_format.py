"""Files outlive the code that wrote them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors
from sklearn.base import BaseEstimator

import sktext
from sktext import BM25Ranker, evaluation, load, save
from sktext.storage.classes import FORMAT_VERSION, IMPORT_PATHS, find_class_name
from sktext.storage.container import write_file
from sktext.storage.encoding import encode
from tests.contract import TEXTS

from .samples import HAS_TORCH, compute_all_outputs, compute_outputs

FIXTURES = Path(__file__).parent / "fixtures"


def save_edited(obj, old, new, path):
    tree, arrays = encode(obj)
    assert old in tree
    write_file(path, FORMAT_VERSION, tree.replace(old, new), arrays)


def test_every_estimator_is_registered_and_in_the_samples(samples):
    for module in (sktext, evaluation):
        for cls in (getattr(module, name) for name in module.__all__):
            if (
                isinstance(cls, type)
                and issubclass(cls, BaseEstimator)
                and cls is not sktext.BaseRanker
            ):
                assert find_class_name(cls), f"Add {cls} to sktext/storage/classes.py."
    tree = encode(samples)[0].decode("utf-8", "surrogatepass")
    missing = [
        name for name in IMPORT_PATHS.keys() - {"PairFunctionRanker"} if f'"@":"{name}"' not in tree
    ]
    assert [name for name in missing if HAS_TORCH or "Thought" not in name] == []


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("v*.npz")), ids=lambda path: path.stem)
def test_fixture_reproduces_recorded_outputs(fixture, mmap):
    results = compute_all_outputs(load(fixture.with_suffix(".sktext"), mmap))
    for call, expected in np.load(fixture).items():
        if " thought: " in call and not HAS_TORCH:
            continue
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(results[call], expected, 1e-4, 1e-5, err_msg=call)
        else:
            np.testing.assert_array_equal(results[call], expected, call)


def test_new_parameter_needs_no_new_format_version():
    class ExtendedRanker(BM25Ranker):
        _missing_parameters = {"option": "old"}  # noqa: RUF012

        def __init__(self, option="new", **parameters):
            super().__init__(**parameters)
            self.option = option

    record = {"parameters": {}, "fitted": None}
    assert ExtendedRanker.from_record(record).option == "old"
    assert ExtendedRanker.from_record(record | {"parameters": {"option": "x"}}).option == "x"


def test_older_record_version_is_migrated(path, monkeypatch):
    ranker = BM25Ranker().fit(TEXTS)
    save_edited(ranker, b'"fitted"', b'"state"', path)

    def migrate_fields(version, fields):
        assert version == 1
        return {"parameters": fields["parameters"], "fitted": fields["state"]}

    monkeypatch.setattr(BM25Ranker, "_record_version", 2, raising=False)
    monkeypatch.setattr(BM25Ranker, "_migrate_fields", migrate_fields, raising=False)
    monkeypatch.setattr(sktext.Analyzer, "from_record", lambda _: ranker.analyzer_)
    np.testing.assert_equal(compute_outputs(load(path)), compute_outputs(ranker))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"k1"', b'"k9"', "parameter 'k9' of BM25Ranker"),
        (b'"@version":1', b'"@version":9', "version 9 of BM25Ranker"),
        (b'"BM25Ranker"', b'"FutureRanker"', "unknown class 'FutureRanker'"),
    ],
)
def test_file_from_later_release_asks_for_upgrade(path, old, new, message):
    save_edited(BM25Ranker(), old, new, path)
    with pytest.raises(ValueError, match=f"{message}.*Upgrade sktext"):
        load(path)


def test_file_is_safetensors_without_private_names(samples, path):
    save(samples, path)
    with safetensors.safe_open(path, "np") as file:
        assert file.metadata().items() >= {("format", "sktext"), ("version", str(FORMAT_VERSION))}
        text = file.get_tensor("object").tobytes()
    names = set()
    json.loads(text, object_hook=lambda node: names.update(node, node.get("keys", ())))
    assert [name for name in names if isinstance(name, str) and name[:1] == "_"] == []
    assert b"sktext." not in text
    assert b"sklearn." not in text


def test_same_fit_gives_same_bytes_in_two_processes(tmp_path):
    code = (
        "import hashlib, pathlib, pickle, sys, sktext\n"
        "from tests.storage.samples import make_samples\n"
        "for name, obj in make_samples().items():\n"
        "    sktext.save(obj, sys.argv[1])\n"
        "    content = pathlib.Path(sys.argv[1]).read_bytes()\n"
        "    print('save', name, hashlib.sha256(content).hexdigest())\n"
        "    print('pickle', name, hashlib.sha256(pickle.dumps(obj)).hexdigest())\n"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", code, tmp_path / "model"],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"PYTHONHASHSEED": seed},
            text=True,
        ).splitlines()
        for seed in ("1", "2")
    )
    assert len(first) > 40
    assert sorted(set(first) - set(second)) == []
