import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Seeded and quick: the same examples on every run.
settings.register_profile(
    "sourcebook",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("sourcebook")
pytest.register_assert_rewrite(
    "labelled_peers", "netcdf_oracle", "support", "written", "zarr_oracle"
)

# No test may find the user's credentials, or any server but its own.
for name in list(os.environ):
    if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "FSSPEC_", "STORAGE_EMULATOR_")):
        del os.environ[name]
for name in ["SOURCEBOOK_TRUST", "SOURCEBOOK_MAX_WAIT", "REQUESTS_CA_BUNDLE"]:
    os.environ.pop(name, None)
os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AZURE_CONFIG_DIR": os.devnull,
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("SOURCEBOOK_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def web(in_scratch_folder):
    """A scripted server for the folder `www`."""
    from servers import Web

    with Web("www") as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    from servers import moto

    with moto() as server:
        yield server


@pytest.fixture(scope="session")
def pocl():
    import sourcebook as sb

    found = [d for d in sb.device.devices() if d.platform == "Portable Computing Language"]
    if not found:
        refuse = pytest.fail if os.environ.get("SOURCEBOOK_REQUIRE_OPENCL") else pytest.skip
        refuse("PoCL is missing; scripts/test installs it")
    return found


@pytest.fixture(scope="session")
def cluster_library(tmp_path_factory):
    """A library to preload, which imitates the file systems of clusters."""
    built = tmp_path_factory.mktemp("cluster") / "cluster.so"
    source = Path(__file__).with_name("cluster.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", built, source], check=True)
    return built
