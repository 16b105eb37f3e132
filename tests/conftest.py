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
pytest.register_assert_rewrite("support")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
