import pytest


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """No test may ask the real servers for a file that is missing."""
    monkeypatch.setenv("FAULTDX_OFFLINE", "1")
