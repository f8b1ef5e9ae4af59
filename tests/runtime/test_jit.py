import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import diffbayes.runtime
from diffbayes.runtime.kernel_cache import kernel_sources

FILES = {
    "__init__.py": "",
    "cli.py": "from diffbayes.whole import answer\n",
    "constants.py": "VALUE = 1\n",
    "between.py": "from diffbayes import (\n    constants,\n)\n\nVALUE = constants.VALUE\n",
    "part.py": """
from diffbayes.between import VALUE
from diffbayes.runtime.jit import subroutine

@subroutine
def helper():
    return 10 * VALUE
""",
    "whole.py": """
from diffbayes.part import helper
from diffbayes.runtime.jit import kernel

@kernel
def answer(number):
    return helper() + number
""",
}
COMPILED, LOADED = ["11", "0"], ["11", "1"]


@pytest.fixture
def package(tmp_path):
    """A diffbayes with the real runtime and one kernel."""
    folder = tmp_path / "diffbayes"
    shutil.copytree(Path(diffbayes.runtime.__file__).parent, folder / "runtime")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


def run(package, first="pass", **environment):
    """The kernel's answer, and how often it came from the cache."""
    script = f"from diffbayes.cli import answer; {first}; print(answer(1), len(answer.stats.cache_hits))"
    clean = {name: text for name, text in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", script]
    result = subprocess.run(
        command, env=clean | environment, cwd=package.parent, text=True, capture_output=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.split()


def cached(package):
    return list((package / "__pycache__").iterdir())


def test_kernels_are_cached_until_a_constant_that_they_use_changes(package):
    assert run(package) == COMPILED
    (package / "cli.py").write_text(FILES["cli.py"] + "# an edit\n")
    assert run(package) == LOADED
    (package / "constants.py").write_text("VALUE = 2\n")
    (package / "__pycache__" / "gone.kernel-12.py311.nbi").touch()
    assert run(package) == ["21", "0"]
    assert len(cached(package)) == 1


def test_each_signature_has_its_own_code(package):
    assert [run(package, "print(answer(0.5))") for _ in range(2)] == [
        ["10.5", *COMPILED],
        ["10.5", "11", "2"],
    ]


def test_nothing_is_saved_once_the_sources_have_changed_under_the_process(package):
    assert run(package, "import pathlib; pathlib.Path('diffbayes/constants.py').write_text('')") == COMPILED
    assert cached(package) == []


def test_a_damaged_cache_is_replaced(package):
    run(package)
    (path,) = cached(package)
    content = path.read_bytes()
    middle = len(content) // 2
    object_code = content[:middle].replace(b"\x7fELF", b"\x7fBAD") + bytes(64) + content[middle + 64 :]
    for damaged in (content[:middle], b"", b"garbage" * 99, object_code):
        path.write_bytes(damaged)
        assert run(package) == COMPILED
    assert run(package) == LOADED


def test_kernels_run_where_no_cache_can_be_written(package):
    blocked = package / "__pycache__"
    blocked.touch()  # a file, so that not even root can make the folder
    assert run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == COMPILED


def test_kernels_run_where_the_disk_is_full(package):
    pytest.importorskip("resource")
    assert run(package, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))") == COMPILED
    assert cached(package) == []


def test_the_real_kernels_depend_on_their_imports_and_not_on_the_commands():
    modules = kernel_sources().keys()
    assert {"diffbayes.contraction.kernels.simd", "diffbayes.contraction.factor_graph"} <= modules
    assert not [name for name in modules if name.startswith(("diffbayes.cli", "diffbayes.report"))]
