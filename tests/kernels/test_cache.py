import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import diffbayes

FILES = {
    "__init__.py": "",
    "cli.py": "from diffbayes.kernels.group.whole import answer\n",
    "kernels/constants.py": "VALUE = 1\n",
    "kernels/other/unused.py": "",
    "kernels/group/part.py": """
from diffbayes.kernels.constants import VALUE
from diffbayes.kernels.jit import subroutine

@subroutine
def helper():
    return 10 * VALUE
""",
    "kernels/group/whole.py": """
from diffbayes.kernels.group.part import helper
from diffbayes.kernels.jit import kernel

@kernel
def answer(number: int):
    return helper() + number
""",
}
REAL = [f"kernels/{name}.py" for name in ("arrays", "cache", "compiler", "jit")]
REAL += ["runtime/atomic.py", "runtime/warmup.py"]
CACHE = "kernels/group/__pycache__"
COMPILED, LOADED = ("11", "compiled"), ("11", "loaded")


@pytest.fixture
def package(tmp_path):
    """A diffbayes with the real runtime and one kernel."""
    folder = tmp_path / "diffbayes"
    real = {name: Path(diffbayes.__file__).parent / name for name in REAL}
    for name, text in (FILES | {name: path.read_text() for name, path in real.items()}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def run(package, first="pass", **environment):
    """The kernel's answer, and whether its caller was told of a wait."""
    script = f"from diffbayes.cli import answer; {first}; print(answer(1))"
    clean = {name: text for name, text in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    clean["XDG_CACHE_HOME"] = str(package.parent / "cache")
    command = [sys.executable, "-B", "-c", script]
    result = subprocess.run(
        command, env=clean | environment, cwd=package.parent, text=True, capture_output=True
    )
    assert result.returncode == 0, result.stderr
    assert re.fullmatch("(Compiling the kernels.*\n)?", result.stderr)
    return result.stdout.strip(), "compiled" if result.stderr else "loaded"


def cached(package):
    return list((package / CACHE).glob("*"))


def test_kernels_are_cached_until_a_constant_that_they_use_changes(package):
    assert run(package) == COMPILED
    (package / "cli.py").write_text(FILES["cli.py"] + "# an edit\n")
    (package / "kernels/other/unused.py").write_text("# an edit\n")
    assert run(package) == LOADED
    (package / "kernels/constants.py").write_text("VALUE = 2\n")
    (package / CACHE / "gone.kernel-12.py311.nbi").touch()
    assert run(package) == ("21", "compiled")
    assert len(cached(package)) == 1
    (package / "kernels/group/part.py").write_text(FILES["kernels/group/part.py"].replace("10", "20"))
    assert run(package) == ("41", "compiled")


def test_a_read_only_install_uses_its_kernels_and_keeps_new_ones_in_the_users_folder(package, tmp_path):
    run(package)
    read_only = (  # root may write whatever the permissions say
        "import os; real = os.replace; "
        "os.replace = lambda a, b: os.stat('missing') if '__pycache__' in str(b) else real(a, b)"
    )
    home = {"XDG_CACHE_HOME": str(tmp_path / "home")}
    assert run(package, read_only, **home) == LOADED
    (package / "kernels/constants.py").write_text("VALUE = 2\n")
    assert [run(package, read_only, **home)[1] for _ in range(2)] == ["compiled", "loaded"]
    assert len(list((tmp_path / "home").rglob("*.nbc"))) == 1


def test_nothing_is_saved_once_the_sources_have_changed_under_the_process(package):
    assert (
        run(package, "import pathlib; pathlib.Path('diffbayes/kernels/constants.py').write_text('')")
        == COMPILED
    )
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
    blocked = package / CACHE
    blocked.touch()  # a file, so that not even root can make the folder
    assert run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == COMPILED


def test_kernels_run_where_the_disk_is_full(package):
    pytest.importorskip("resource")
    assert run(package, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))") == COMPILED
    assert cached(package) == []
