"""Writes api.md from the source's signatures and docstrings, and fails if a public name has no docstring.

Griffe reads the source without running it, so the page does not depend on which libraries are installed.
"""

import re
import sys
from collections.abc import Iterator
from itertools import filterfalse
from pathlib import Path

import griffe

import diffbayes

PAGE = Path(__file__).with_name("api.md")
SOURCE = PAGE.parents[1] / "src"
MODULES = [
    "",
    "examples",
    "classifiers",
    "discretizers",
    "autodiff",
    "datafiles",
    "streaming",
    "plot",
    "report",
    "cluster",
]
INTRODUCTION = """# API reference

`make docs` generates this page from the signatures and docstrings in the source, so make changes there.
Classifiers and discretizers also have the methods that they inherit from scikit-learn."""


def public_names(module: griffe.Module) -> list[griffe.Object]:
    """Those in `__all__`; without one, the functions and classes that the module defines."""
    if module.parent is None:  # whose `__all__` is computed
        return [module[f"{home}.{name}"] for name, home in sorted(diffbayes._HOMES.items())]
    if module.exports is not None:
        return [module[name] for name in module.exports if not module[name].is_module]
    defined = [each for each in module.members.values() if each.is_public and not each.is_alias]
    return [each for each in defined if each.is_function or each.is_class]


def needs_no_docstring(member: griffe.Object) -> bool:
    """A plain attribute is only named if it has none. Every method and property needs one."""
    return member.is_attribute and "property" not in member.labels and not member.has_docstring


def signature(item: griffe.Object) -> str:
    if item.is_attribute:
        return f"{item.name}: {item.annotation}" if item.annotation else item.name
    parts = []
    for parameter in item.parameters:
        stars = {"var_positional": "*", "var_keyword": "**"}.get(parameter.kind.name, "")
        if parameter.kind.name == "keyword_only" and not any(part.startswith("*") for part in parts):
            parts.append("*")
        annotation = f": {parameter.annotation}" if parameter.annotation else ""
        default = f" = {parameter.default}" if parameter.default is not None and not stars else ""
        if parameter.name not in ("self", "cls"):
            parts.append(f"{stars}{parameter.name}{annotation}{default}")
    returns = f" -> {item.returns}" if item.is_function and item.returns else ""
    return f"{item.name}({', '.join(parts)}){returns}"


def docstring(item: griffe.Object, missing: list[str]) -> str:
    """Examples are fenced as text, because the doctests run them where their module's names are known."""
    if not item.has_docstring:
        missing.append(item.canonical_path)
        return ""
    return re.sub(r"^>>> .*(\n.+)*", r"```text\n\g<0>\n```", item.docstring.value, flags=re.M)


def section(title: str, introduction: str, items: list[griffe.Object], missing: list[str]) -> Iterator[str]:
    yield from (f"## {title}", introduction)
    first_owners = {}  # so that a family of classes describes what it inherits once
    for item in items:
        yield from (f"### {item.name}", f"`{signature(item)}`", docstring(item, missing))
        members = item.all_members.values() if item.is_class else ()
        members = [each for each in members if not each.name.startswith("_")]
        if plain := [f"`{each.name}`" for each in members if needs_no_docstring(each)]:
            yield f"Its attributes include {', '.join(plain)}."
        shared = {}
        for member in filterfalse(needs_no_docstring, members):
            if (owner := first_owners.setdefault(member.canonical_path, item.name)) != item.name:
                shared.setdefault(owner, []).append(f"`{member.name}`")
            else:
                yield from (f"#### {item.name}.{member.name}", f"`{signature(member)}`")
                yield docstring(member, missing)
        yield from (f"It shares {', '.join(names)} with `{owner}`." for owner, names in shared.items())


def reference(source: Path = SOURCE) -> str:
    package, parts, missing = griffe.load("diffbayes", search_paths=[source]), [INTRODUCTION], []
    for module in (package[name] if name else package for name in MODULES):
        parts += section(module.path, docstring(module, missing), public_names(module), missing)
    if missing:
        sys.exit("These public names have no docstring:\n" + "\n".join(missing))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
