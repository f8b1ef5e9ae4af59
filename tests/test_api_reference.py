import importlib
import inspect
import shutil

import pytest

from docs.generate_api import MODULES, PAGE, SOURCE, reference


def test_the_committed_page_is_current():
    assert PAGE.read_text("utf-8") == reference(), "docs/api.md is out of date: run `make docs`"


@pytest.mark.parametrize("module", [name for name in MODULES if name != "examples"])
def test_every_exported_name_is_listed_with_the_parameters_that_python_sees(module):
    module, page = importlib.import_module(f"diffbayes.{module}".rstrip(".")), PAGE.read_text("utf-8")
    section = page.split(f"\n## {module.__name__}\n")[1].split("\n## ")[0]
    for name in module.__all__:
        item = getattr(module, name)
        if callable(item) and not (inspect.isclass(item) and issubclass(item, Exception)):
            signature = section.split(f"\n### {name}\n\n")[1].splitlines()[0]
            assert [each for each in inspect.signature(item).parameters if each not in signature] == []


def test_a_public_method_without_a_docstring_fails_the_build(tmp_path):
    shutil.copytree(SOURCE, tmp_path / "src", ignore=shutil.ignore_patterns("__pycache__"))
    picture = tmp_path / "src" / "diffbayes" / "plot" / "picture.py"
    picture.write_text(picture.read_text("utf-8") + "\n    def bare(self): ...\n", "utf-8")
    with pytest.raises(SystemExit, match=r"no docstring:\ndiffbayes\.plot\.picture\.Picture\.bare$"):
        reference(tmp_path / "src")
