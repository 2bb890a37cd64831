import importlib.util
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import lsfm
from lsfm.simulate.cohort import simulate_scan

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["LSFM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs ../shared")
    return SHARED


@pytest.fixture(scope="session")
def cohort_tool(shared):
    spec = importlib.util.spec_from_file_location("cohort", shared / "tools/cohort.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="session")
def person():
    """A scan of a simulated adult with its true landmarks, and the head it was taken from."""
    scans = (simulate_scan((7, index)) for index in range(20))
    return next(pair for pair in scans if 20 < pair[0].metadata["age"] < 50)


@pytest.fixture(scope="session")
def scan(person):
    return person[0]


@pytest.fixture(scope="session")
def scan_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    for mesh in lsfm.demo_cohort(4, n_vertices=8000):
        lsfm.write_mesh(folder / f"{mesh.id}.ply", mesh)
    return folder


@pytest.fixture
def rng():
    return np.random.default_rng(0)
