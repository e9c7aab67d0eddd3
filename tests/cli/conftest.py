import io

import pandas as pd
import pytest

from shrinkage.cli import main


@pytest.fixture
def run(tmp_path, capsys):
    """Run a command on a path or on some text; give its table, or None, and its standard error."""

    def command(content, *arguments, name="estimate"):
        path = content
        if isinstance(content, str):
            path = tmp_path / "data.csv"
            path.write_bytes(content.encode())
        code = main([name, str(path), *arguments])
        out, err = capsys.readouterr()
        return (None if code or not out else pd.read_csv(io.StringIO(out), index_col=0)), err

    return command
