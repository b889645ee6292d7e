import os
from pathlib import Path

import hypothesis
import pytest

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent


def absent(reason):
    """Skip for want of something outside the tree. CI has everything, so there it fails."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def shared():
    """The folder of reference sites and cases beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        absent("the reference data is not beside this checkout")
    return folder
