from argparse import Namespace

import pytest

from shrinkage.cli.figures import figures


@pytest.mark.parametrize(("kind", "mark"), [("svg", b"<svg"), ("pdf", b"%PDF")])
def test_vector_formats(kind, mark, tmp_path):
    figures(Namespace(out=tmp_path, losses=["stein"], format=kind))
    assert [mark in path.read_bytes()[:300] for path in tmp_path.glob(f"*.{kind}")] == [True] * 4
