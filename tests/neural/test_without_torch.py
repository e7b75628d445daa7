import subprocess
import sys

import pytest

from sktext import QuickThoughtEmbedder, SkipThoughtEmbedder


@pytest.mark.parametrize("embedder_class", [SkipThoughtEmbedder, QuickThoughtEmbedder])
def test_fit_error_names_extra(embedder_class, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match=r"pip install .*\[neural\]"):
        embedder_class().fit(["It rained. We stayed in."])


def test_constructor_does_not_import_torch():
    code = (
        "import sys, sktext; sktext.SkipThoughtEmbedder(); sktext.QuickThoughtEmbedder(); "
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
