import pytest

from diffbayes.datafiles import ReadOptions, read_table


@pytest.fixture
def read(tmp_path):
    """Write text or bytes to a file and read it as a typed frame."""

    def read(content, name="table.csv", categorical=(), numeric=(), **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, ReadOptions(**options), categorical=categorical, numeric=numeric)

    return read


@pytest.fixture
def column(read):
    """Read cells as the column "x" of a file."""

    def column(cells, separator=";", **options):
        lines = [f'"{cell}"{separator}k' for cell in cells]
        return read("\n".join([f"x{separator}other", *lines]), **options)["x"]

    return column
