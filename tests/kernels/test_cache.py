"""The cache, on a toy package that has the real compiler settings and one inlined helper."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from shrinkage._kernels import jit

HELPER = "from .jit import inline\n@inline\ndef step(x): return x + {}\n"
KERNEL = "from .jit import kernel\nfrom .helper import step\n@kernel\ndef f(x): return step(x)\n"
CALL = "from shrinkage._kernels.toy import f; print(f(1), f(0.5), len(f.stats.cache_hits))"


@pytest.fixture
def kernels(tmp_path):
    folder = tmp_path / "shrinkage/_kernels"
    folder.mkdir(parents=True)
    (folder.parent / "__init__.py").touch()
    for name in ("__init__.py", "jit.py", "cache.py"):
        shutil.copy(Path(jit.__file__).with_name(name), folder)
    (folder / "helper.py").write_text(HELPER.format(1))
    (folder / "toy.py").write_text(KERNEL)
    return folder


def call(kernels, **environment):
    """Two results, and how many of the two signatures came from the cache."""
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    return subprocess.check_output(
        [sys.executable, "-B", "-W", "error", "-c", CALL],
        cwd=kernels.parents[1],
        env=inherited | environment,
        text=True,
    ).strip()


def test_a_changed_helper_recompiles_and_leaves_no_stale_file(kernels):
    assert call(kernels) == "2 1.5 0"
    (kernels / "__pycache__/toy.f-3.py311.nbi").touch()  # as numba's own cache leaves
    (kernels / "helper.py").write_text(HELPER.format(2))
    assert call(kernels) == "3 2.5 0"
    assert len(list((kernels / "__pycache__").iterdir())) == 2


def test_damage_costs_one_compile(kernels):
    call(kernels)
    emptied, flipped = (kernels / "__pycache__").iterdir()
    emptied.write_bytes(b"")
    content = bytearray(flipped.read_bytes())
    content[len(content) // 10] ^= 1
    flipped.write_bytes(content)
    assert [call(kernels), call(kernels)] == ["2 1.5 0", "2 1.5 2"]


def test_entries_that_cannot_be_read_or_written(kernels):
    call(kernels)
    for entry in list((kernels / "__pycache__").iterdir()):
        entry.unlink()
        entry.mkdir()
    assert call(kernels) == "2 1.5 0"


def test_no_folder_is_writable(kernels):
    # A file in the place of each cache folder stops root too, whom permissions do not.
    blocked = kernels / "__pycache__"
    blocked.touch()
    assert call(kernels, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == "2 1.5 0"
