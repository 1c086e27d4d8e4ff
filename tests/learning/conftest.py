import shutil

import pytest

from tests.api.support import pairs, trained


@pytest.fixture(scope="session")
def model_of_pairs(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("pairs") / "model.joblib", pairs(60))


@pytest.fixture
def path(model_of_pairs, tmp_path):
    """A model of `pairs(60)` and its journal, alone in their folder."""
    return shutil.copytree(model_of_pairs.parent, tmp_path / "home") / "model.joblib"
