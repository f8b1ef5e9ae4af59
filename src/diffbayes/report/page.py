"""Filling in the templates. Whatever they print is escaped, so a name cannot become markup."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from diffbayes import __version__, plot
from diffbayes.errors import counted
from diffbayes.network.display import visible
from diffbayes.plot.wording import fine_percent, odds_factor, one_in, percent, significant

_LONGEST_NAME = 160
_LONGEST_UNBROKEN = 30


def name(label: object) -> Markup:
    """A user's name for something. <bdi> keeps one that reads right to left from reordering its sentence."""
    text = str(label)
    if len(text) > _LONGEST_NAME:
        text = f"{text[: _LONGEST_NAME // 2]}…{text[-_LONGEST_NAME // 2 :]}"
    markup = '<bdi class="long">{}</bdi>' if len(text) > _LONGEST_UNBROKEN else "<bdi>{}</bdi>"
    return Markup(markup).format(visible(text))


def setting(variable_and_state: tuple[object, object]) -> Markup:
    return Markup(" = ").join(map(name, variable_and_state))


_TEMPLATES = Environment(
    loader=PackageLoader("diffbayes.report"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=lambda value: value if isinstance(value, Markup) else visible(value),
    trim_blocks=True,
    lstrip_blocks=True,
    extensions=["jinja2.ext.do"],
)
_TEMPLATES.filters.update(name=name, setting=setting, number="{:,}".format, counted=counted)
_TEMPLATES.globals.update(percent=percent, fine_percent=fine_percent, odds_factor=odds_factor, plot=plot)
_TEMPLATES.globals.update(one_in=one_in, significant=significant)


def render(template: str, **facts: object) -> str:
    return _TEMPLATES.get_template(template).render(facts, version=__version__)
