import subprocess
import sys

from tests.helpers import run_cli

UNUSED_KERNELS = """
import importlib, pkgutil
from diffbayes import kernels
from diffbayes.cli.compile import compile_kernels
from diffbayes.kernels.cache import KernelCache

compile_kernels()
for _, module, _ in pkgutil.walk_packages(kernels.__path__, "diffbayes.kernels."):
    for name, item in vars(importlib.import_module(module)).items():
        if isinstance(getattr(item, "_cache", None), KernelCache) and not item.signatures:
            print(module, name)
"""


def test_no_kernel_is_left_out():
    result = subprocess.run([sys.executable, "-c", UNUSED_KERNELS], text=True, capture_output=True)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr


def test_an_unknown_part_is_refused():
    result = run_cli("compile", "queries", "everything")
    assert result.code == 1
    assert "'everything'" in result.err
