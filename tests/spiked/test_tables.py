import shutil

import pytest

from shrinkage._spiked import tables
from shrinkage.cli import main


def test_check_passes_on_the_shipped_tables_which_are_small():
    assert main(["tables", "--check"]) == 0
    assert sum(path.stat().st_size for path in tables.FOLDER.iterdir()) < 3e6


def test_check_finds_a_wrong_table(tmp_path, capsys):
    assert main(["tables", "--out", str(tmp_path)]) == 0
    shutil.copy(tmp_path / "F1.npz", tmp_path / "F2.npz")
    assert main(["tables", "--check", "--out", str(tmp_path)]) == 1
    assert "F2 differs" in capsys.readouterr().err


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:999], lambda b: b[:5000] + b"xx" + b[5002:]]
)
def test_damage_is_named(tmp_path, damage):
    (tmp_path / "F7.npz").write_bytes(damage((tables.FOLDER / "F7.npz").read_bytes()))
    with pytest.raises(ValueError, match=r"F7.npz is missing or damaged.*shrinkage tables"):
        tables.read("F7", tmp_path)
