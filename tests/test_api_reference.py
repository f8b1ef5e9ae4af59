"""The site's API reference has every public name, and each has a docstring."""

import re
import shutil
from pathlib import Path

import griffe

import diffbayes

ROOT = Path(__file__).parents[1]
SUBMODULES = [
    "autodiff",
    "classifiers",
    "cluster",
    "datafiles",
    "discretizers",
    "examples",
    "plot",
    "report",
    "streaming",
]


def listed() -> list[str]:
    pages = [page.read_text("utf-8") for page in (ROOT / "docs" / "api").glob("*.md")]
    return re.findall(r"^::: diffbayes\.(\S+)$", "\n".join(pages), re.M)


def without_docstring(item) -> list[str]:
    """The item and its public members, as the site finds them. A plain attribute needs none."""
    if item.is_attribute and "property" not in item.labels:
        return []
    missing = [] if item.has_docstring else [item.canonical_path]
    members = item.all_members.values() if item.is_module or item.is_class else ()
    for member in members:
        public = member.is_public if item.is_module else not member.name.startswith("_")
        if public and not member.is_module:
            missing += without_docstring(member)
    return missing


def undocumented(source: Path) -> list[str]:
    inherited = griffe.load_extensions("griffe_inherited_docstrings")
    package = griffe.load("diffbayes", search_paths=[source], extensions=inherited, resolve_aliases=True)
    return [path for name in listed() for path in without_docstring(package[name])]


def test_every_public_name_is_listed_once():
    assert sorted(listed()) == sorted({*diffbayes.__all__, *SUBMODULES})


def test_every_public_name_has_a_docstring(tmp_path):
    """One method without is planted, to show that the search would find others."""
    shutil.copytree(ROOT / "src", tmp_path / "src", ignore=shutil.ignore_patterns("__pycache__"))
    picture = tmp_path / "src" / "diffbayes" / "plot" / "picture.py"
    picture.write_text(picture.read_text("utf-8") + "\n    def planted(self): ...\n", "utf-8")
    assert undocumented(tmp_path / "src") == ["diffbayes.plot.picture.Picture.planted"]
