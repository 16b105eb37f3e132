"""Tests over files that earlier releases wrote. They lie outside the project, in
$SOURCEBOOK_RELEASED, which has one folder for each release."""

import json
import os
import shutil
from pathlib import Path

import pytest


def pytest_generate_tests(metafunc):
    released = Path(os.environ["SOURCEBOOK_RELEASED"]).resolve()
    folders = sorted(path for path in released.glob("*") if path.is_dir())
    if not folders:
        pytest.fail(f"there is no release in {released}")
    metafunc.parametrize("release", folders, ids=[folder.name for folder in folders])


@pytest.fixture
def expected(release, in_scratch_folder):
    """Copies a release's files into the working folder, and gives the values that it read."""
    for path in sorted(release.rglob("*")):
        copy = path.relative_to(release)
        if path.is_dir():
            copy.mkdir()
        else:
            shutil.copyfile(path, copy)
    return json.loads(Path("expected.json").read_text())
