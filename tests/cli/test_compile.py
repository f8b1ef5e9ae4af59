import pkgutil

from diffbayes import kernels
from diffbayes.kernels.jit import kernels_in
from diffbayes.runtime.kernel_groups import PARTS
from tests.helpers import run_cli


def test_no_kernel_is_left_out():
    found = pkgutil.walk_packages(kernels.__path__, "diffbayes.kernels.")
    modules = {name.removeprefix("diffbayes.kernels.") for _, name, _ in found}
    listed = {module for groups in PARTS.values() for group in groups for module in group}
    assert {module for module in modules if kernels_in(module)} == listed
    assert run_cli("compile").code == 0
    assert all(each.is_on_disk() for module in listed for each in kernels_in(module))


def test_an_unknown_part_is_refused():
    result = run_cli("compile", "queries", "everything")
    assert result.code == 1
    assert "'everything'" in result.err
