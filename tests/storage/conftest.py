import pytest

from .samples import make_samples


@pytest.fixture(scope="session")
def samples():
    return make_samples()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.sktext"
