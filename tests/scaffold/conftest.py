import pytest

from specrun.scaffold.data_files import DataFiles
from specrun.scaffold.first_spec import InitRequest, write_first_spec
from specrun.scaffold.kernel_lookup import open_module


@pytest.fixture
def init(tmp_path, write):
    """Draft a spec in a folder of its own, and give its path."""

    def init(code=None, kernel=None, sheet=None, template=None, formula=None, file="kernel.cu", files=None):
        source = open_module(write(file, code), [], [], None) if code else None
        spec = tmp_path / "my specs" / "test.yaml"
        files = files or (sheet and DataFiles(write("data.csv", sheet)))
        write_first_spec(InitRequest(source, kernel, template, files, formula, spec))
        return spec

    return init
