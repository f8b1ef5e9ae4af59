"""Classifiers by name, as a command line spells them: TAN, or KDB(k=3, theta=0)."""

import ast
import re
from collections.abc import Iterable
from typing import Any

from diffbayes import classifiers
from diffbayes.labels import Labels

_NAMES = Labels(classifiers.__all__, "model")
_MODEL = re.compile(r"""\s*([\w-]+)\s*(\((?:"[^"]*"|'[^']*'|[^()"'])*\))?\s*(?:,|$)""")
_WORDS = {"true": True, "false": False, "none": None}


def make_models(texts: Iterable[str], settings: Iterable[str] = (), seed: int = 0) -> dict[str, Any]:
    """Unfitted classifiers, by a title for each. A setting NAME=VALUE goes to each that has that option."""
    models = {}
    own_options = {}
    for name, arguments in (part for text in texts for part in _split(text)):
        name = _NAMES.labels[_NAMES.index(re.sub("[-_]", "", name), loose=True)]
        title = name + arguments
        model = getattr(classifiers, name)()
        known = Labels(model.get_params(), "option", f"of {name}")
        own_options[title] = {
            _option(known, key): value for key, value in _arguments(name, arguments).items()
        }
        models[title] = model
    known = Labels(sorted({option for model in models.values() for option in model.get_params()}), "option")
    shared: dict[str, Any] = {"random_state": seed, "n_jobs": -1}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, not {setting!r}")
        shared[_option(known, key)] = _value(value.strip())
    for title, model in models.items():
        model.set_params(**{k: v for k, v in shared.items() if k in model.get_params()} | own_options[title])
    return models


def _split(text: str) -> list[tuple[str, str]]:
    parts = []
    at = 0
    while match := _MODEL.match(text, at):
        parts.append((match[1], match[2] or ""))
        at = match.end()
    if at < len(text) or not parts:
        raise ValueError(
            f"--model takes a name such as TAN, or one with options such as 'KDB(k=3)', not {text!r}"
        )
    return parts


def _arguments(name: str, text: str) -> dict[str, Any]:
    try:
        call = ast.parse(name + (text or "()"), mode="eval").body
    except SyntaxError:
        call = None
    if not isinstance(call, ast.Call) or call.args:
        raise ValueError(f"write the options of {name}{text} as NAME=VALUE, with commas between them")
    return {str(keyword.arg): _value(ast.unparse(keyword.value)) for keyword in call.keywords}


def _option(known: Labels, key: str) -> str:
    return known.labels[known.index(key.replace("-", "_"), loose=True)]


def _value(text: str) -> Any:
    """A Python literal, or else the text itself."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return _WORDS.get(text.lower(), text)
