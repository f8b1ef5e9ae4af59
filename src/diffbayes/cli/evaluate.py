"""`diffbayes evaluate`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from diffbayes.cli.fit import DEFAULT_MODEL, MODELS, Seed, Settings, Target, prepare
from diffbayes.cli.options import JsonOption
from diffbayes.cli.table_options import TableArgument
from diffbayes.cli.terminal import note, print_json, print_table, printable, progress_bar
from diffbayes.cli.training_options import TrainingOptions, learns_from_table

if TYPE_CHECKING:
    from diffbayes.classifiers.evaluation import Evaluation
    from diffbayes.classifiers.metrics import Difference

_MEASURES = {
    "accuracy": "accuracy",
    "accuracy_sd": "sd of folds",
    "log_loss": "log loss",
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
}


@learns_from_table
def evaluate(
    data: TableArgument,
    target: Target,
    model: Annotated[
        list[str] | None,
        typer.Option("--model", "-m", metavar="NAME", help=f"{MODELS} Repeatable. Default: the first."),
    ] = None,
    settings: Settings = None,
    folds: Annotated[int, typer.Option(min=2, metavar="N", help="How many parts the rows are split in.")] = 5,
    repeats: Annotated[
        int, typer.Option(min=1, metavar="N", help="How often, each with another shuffle.")
    ] = 1,
    focus: Annotated[
        str | None,
        typer.Option(
            metavar="CLASS", help="The class for ROC AUC and average precision. Default: the rarer of two."
        ),
    ] = None,
    as_json: JsonOption = False,
    seed: Seed = 0,
    *,
    training: TrainingOptions,
) -> None:
    """Cross-validate classifiers on the same folds, and test how each differs from the first.

    Gives accuracy, log loss, balanced accuracy, ROC AUC, average precision and a confusion matrix.
    """
    from diffbayes.classifiers.evaluation import Folds, compare, cross_validate
    from diffbayes.classifiers.metrics import default_focus
    from diffbayes.cli.models import make_models
    from diffbayes.data.joins import subjects
    from diffbayes.network import Labels

    models = make_models(model or [DEFAULT_MODEL], settings or (), seed)
    examples = training.examples(data, target).without_copies()
    together = None if examples.keep_repeats else subjects(examples.ids, examples.classes)
    if together is not None:
        note("Rows of one id have one class, so they stay in one fold; --keep-repeats deals them singly.")
    plan = Folds(folds, repeats, seed, together)
    for each in models.values():
        prepare(each, examples)
    labels = examples.classes.cat.categories.tolist()
    rows = len(examples.classes)
    at = default_focus(examples.classes.cat.codes.to_numpy(), len(labels), examples.weights)
    if focus is not None:
        at = Labels(labels, "class").index(focus, loose=True)
    with progress_bar("Cross-validating") as report:
        results = cross_validate(
            models,
            examples.frame,
            examples.classes,
            examples.weights,
            examples.frequency_weights,
            plan,
            at,
            report,
        )
    by_class = np.bincount(examples.classes.cat.codes, examples.weights)
    baseline = float(by_class.max() / by_class.sum())
    differences = compare(results, plan)
    if as_json:
        scores = {title: asdict(result) for title, result in results.items()}
        for title, by_measure in differences.items():
            scores[title]["less_first"] = {measure: each._asdict() for measure, each in by_measure.items()}
        facts = {"rows": rows, "folds": folds, "repeats": repeats, "classes": labels, "baseline": baseline}
        print_json(facts | {"focus": None if at is None else labels[at], "models": scores})
        return
    print_table(
        ["model", *_MEASURES.values()],
        [[title, *(getattr(result, measure) for measure in _MEASURES)] for title, result in results.items()],
    )
    times = f", {repeats} times over" if repeats > 1 else ""
    print(
        f"\n{folds}-fold cross-validation of {rows:,} rows{times}. "
        f"The largest class has {baseline:.1%} of them."
    )
    scope = "means over the classes" if at is None else f"for the class {labels[at]!r}"
    print(printable(f"ROC AUC and average precision are {scope}."))
    _print_details(results, differences, labels)


def _print_details(
    results: "dict[str, Evaluation]", differences: "dict[str, dict[str, Difference]]", labels: list[Any]
) -> None:
    if differences:
        print()
        print_table(
            [f"less {next(iter(results))}", "in", "difference", "95% from", "to", "p"],
            [
                [title, _MEASURES[measure], *difference]
                for title, by_measure in differences.items()
                for measure, difference in by_measure.items()
            ],
        )
    for title, result in results.items():
        print()
        print_table(
            [f"{title}: true \\ predicted", *labels],
            [[str(label), *counts] for label, counts in zip(labels, result.confusion, strict=True)],
        )
