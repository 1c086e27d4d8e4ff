"""The setting in which the examples in docstrings run."""

from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def folder_for_examples(request):
    """Run each doctest in an empty folder with the sample mail, away from any real model."""
    if not isinstance(request.node, pytest.DoctestItem):
        return
    folder = request.getfixturevalue("tmp_path")
    monkeypatch = request.getfixturevalue("monkeypatch")
    (folder / "data").mkdir()
    (folder / "data" / "sample").symlink_to(Path(__file__).parent / "data" / "sample")
    monkeypatch.chdir(folder)
    monkeypatch.delenv("NBSPAM_MODEL", raising=False)
    monkeypatch.setenv("NBSPAM_NO_REFIT", "1")
    for kind in ("DATA", "CONFIG", "STATE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(folder / kind.lower()))
