"""How a network was learned, as the JSON values of `net.learning`."""

from collections.abc import Collection, Mapping
from typing import Any

from diffbayes.data.table import Table
from diffbayes.labels import Label, Labels, plain
from diffbayes.network import BayesNet

_SETTINGS = ("max_parents", "method", "score", "equivalent_sample_size", "alpha")


def with_weights(net: BayesNet, weights: object, frequency_weights: bool | None) -> BayesNet:
    """With the record that `as_learned` reads. Weights that were no column cannot be found again."""
    if not isinstance(weights, str):
        return net
    record = {"weights": weights, "frequency_weights": frequency_weights}
    return net.replace(learning={**(net.learning or {}), **record})


def with_interventions(net: BayesNet, column: str | None) -> BayesNet:
    """With the record that `learned_column` reads."""
    return net if column is None else net.replace(learning={**(net.learning or {}), "interventions": column})


def search_record(options: Mapping[str, Any], table: Table) -> dict[str, Any]:
    """Of the options of `learn_network`. Names are kept as text, and the tier of all others as None."""
    names = Labels([*table.columns, *table.unused], "column")
    record = {name: plain(options[name]) for name in _SETTINGS if options.get(name) is not None}
    for key in ("require", "forbid", "tiers"):
        groups = options.get(key) or ()
        record[key] = [None if group is ... else [*map(str, names.named(group))] for group in groups]
    if options.get("allow") is not None:
        record["allow"] = [[*map(str, names.named(arc))] for arc in options["allow"]]
    record["as_is"] = [*map(str, names.named(options.get("as_is", ())))]
    record["keep_repeats"] = bool(
        options["frequency_weights" if options["keep_repeats"] is None else "keep_repeats"]
    )
    record["bins"] = [str(v) for v in table.numeric if v in table.plain]
    return record


def search_options(net: BayesNet, variables: Collection[Label]) -> dict[str, Any]:
    """The options with which `net` was learned, but for its weights, as far as they concern `variables`."""
    record = net.learning or {}
    by_text = {str(v): v for v in variables}

    def present(names: list[str]) -> list[Label]:
        return [by_text[name] for name in names if name in by_text]

    options = {name: record[name] for name in _SETTINGS if name in record}
    try:
        for key in record.keys() & {"require", "forbid", "allow"}:
            options[key] = [arc for arc in map(present, record[key]) if len(arc) == 2]
        options["as_is"] = present(record.get("as_is", []))
        options["keep_repeats"] = bool(record.get("keep_repeats"))
        options["tiers"] = [... if tier is None else present(tier) for tier in record.get("tiers", ())]
        options["bins"] = {v: net.intervals[v] for v in present(record.get("bins", [])) if v in net.intervals}
    except TypeError:
        raise ValueError("the network's record of how it was learned is damaged") from None
    return options
