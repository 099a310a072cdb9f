import os
from pathlib import Path

import pytest


def pytest_collection_modifyitems(items):
    if "PRECAST_TEST_GPU" not in os.environ:
        reason = "needs a Hopper GPU: run `scripts/gpu-check prepare`, and `run` on one"
        for item in items:
            if Path(__file__).parent in item.path.parents:
                item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture(autouse=True)
def seeded():
    import torch

    torch.manual_seed(0)
