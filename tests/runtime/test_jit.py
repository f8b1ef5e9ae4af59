import os
import subprocess
import sys

KERNEL = """
from diffbayes.runtime.jit import kernel
from diffbayes.part import helper

@kernel
def answer():
    return helper()
"""
HELPER = "from diffbayes.runtime.jit import subroutine\n\n@subroutine\ndef helper():\n    return {}\n"


def run(folder, value, **environment):
    (folder / "whole.py").write_text(KERNEL)
    (folder / "part.py").write_text(HELPER.format(value))
    script = (
        f"import diffbayes; diffbayes.__path__.append({str(folder)!r}); from diffbayes.whole import answer;"
        "print(answer(), len(answer.stats.cache_hits))"
    )
    clean = {name: text for name, text in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    return subprocess.check_output(
        [sys.executable, "-B", "-c", script], env=clean | environment, text=True
    ).split()


def test_kernels_are_cached_until_a_file_that_they_import_changes(tmp_path):
    assert [run(tmp_path, value) for value in (1, 1, 2)] == [["1", "0"], ["1", "1"], ["2", "0"]]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file, so that not even root can make the folder
    assert run(tmp_path, 3, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == ["3", "0"]
