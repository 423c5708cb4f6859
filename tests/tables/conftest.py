import pytest

from baserate.tables.io import read


@pytest.fixture(params=["in memory", "streamed"])
def either_way(request, monkeypatch):
    """Run a test on small files as they are, and again as if they were too large to load."""
    if request.param == "streamed":
        monkeypatch.setattr(read, "MEMORY_BYTES", 0)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
