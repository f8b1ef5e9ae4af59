"""`diffbayes fit` and `diffbayes evaluate`."""

import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from diffbayes.cli.table_options import TableArgument, chooses_columns, reads_table
from diffbayes.cli.terminal import compile_notice, note, print_json, print_table, printable, progress_bar

if TYPE_CHECKING:
    from diffbayes.classifiers.metrics import Difference
    from diffbayes.cli.tables.evaluating import Evaluation
    from diffbayes.cli.tables.examples import Examples

_DEFAULT_MODEL = "BayesNetClassifier"
_MODELS = (
    "BayesNetClassifier, NaiveBayes, TAN, KDB, SPODE, AODE, TANLd, KDBLd, SPODELd or AODELd, "
    "perhaps with options: 'KDB(k=3)'."
)
_MEASURES = {
    "accuracy": "accuracy",
    "accuracy_sd": "sd of folds",
    "log_loss": "log loss",
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
}

Target = Annotated[str, typer.Option("--target", "-t", metavar="COLUMN", help="The column of classes.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="An option of the model. Repeatable.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="For every random choice.")]


def _examples(data: str, reading: Any, target: str, columns: dict[str, list[str]]) -> "Examples":
    """Read the table, and say what each column was taken for."""
    from diffbayes.cli.tables.columns import describe_columns
    from diffbayes.cli.tables.examples import read_examples
    from diffbayes.datafiles import open_table
    from diffbayes.errors import counted, listed

    with open_table(data, reading) as table, progress_bar(f"Reading {data}") as report:
        examples = read_examples(table, target, progress=report, **columns)
    frame, classes = examples.features, examples.classes
    missing = counted(int(frame.isna().sum().sum()), "missing value")
    note(f"{counted(len(frame), 'row')}, {missing}. Classes: {listed(classes.cat.categories.tolist())}.")
    describe_columns(frame, examples.missing_words)
    return examples


@reads_table
@chooses_columns
def fit(
    data: TableArgument,
    target: Target,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .json or .json.gz file. Default: standard output."),
    ] = None,
    model: Annotated[str, typer.Option("--model", "-m", metavar="NAME", help=_MODELS)] = _DEFAULT_MODEL,
    settings: Settings = None,
    seed: Seed = 0,
    *,
    columns: dict[str, list[str]],
    reading: Any,
) -> None:
    """Learn a classifier from a table of numbers, categories, dates and missing values, and save it."""
    from diffbayes.cli.models import make_models
    from diffbayes.runtime.overwrite import refuse_overwrite
    from diffbayes.storage import save

    refuse_overwrite(output, [data])
    if output is not None and not output.name.lower().endswith((".json", ".json.gz")):
        raise ValueError(
            f"{output}: a model is saved as .json or .json.gz, which `diffbayes convert` can export"
        )
    if output is not None:
        output.parent.stat()  # before the work, not after it
    (title, classifier), *others = make_models([model], settings or (), seed).items()
    if others:
        raise ValueError("fit takes one --model; `diffbayes evaluate` compares several")
    examples = _examples(data, reading, target, columns)
    with compile_notice(), progress_bar(f"Fitting {title}") as report:
        report(0, None)
        classifier.fit(examples.features, examples.classes, progress=report, notation=examples.notation)
    if output is not None:
        save(classifier, output)
        note(f"Saved {title} to {output}.")
        return
    with tempfile.TemporaryDirectory() as folder:
        save(classifier, saved := Path(folder, "model.json"))
        sys.stdout.write(saved.read_text("utf-8"))


@reads_table
@chooses_columns
def evaluate(
    data: TableArgument,
    target: Target,
    model: Annotated[
        list[str] | None,
        typer.Option("--model", "-m", metavar="NAME", help=f"{_MODELS} Repeatable. Default: the first."),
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
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    seed: Seed = 0,
    *,
    columns: dict[str, list[str]],
    reading: Any,
) -> None:
    """Cross-validate classifiers on the same folds, and test how each differs from the first.

    Gives accuracy, log loss, balanced accuracy, ROC AUC, average precision and a confusion matrix.
    """
    from diffbayes.classifiers.metrics import default_focus
    from diffbayes.cli.models import make_models
    from diffbayes.cli.tables.evaluating import Folds, compare, cross_validate
    from diffbayes.network import Labels

    models, plan = make_models(model or [_DEFAULT_MODEL], settings or (), seed), Folds(folds, repeats, seed)
    examples = _examples(data, reading, target, columns)
    labels, rows = examples.classes.cat.categories.tolist(), len(examples.classes)
    at = default_focus(examples.classes.cat.codes.to_numpy(), len(labels))
    if focus is not None:
        at = Labels(labels, "class").index(focus, loose=True)
    with compile_notice(), progress_bar("Cross-validating") as report:
        results = cross_validate(models, examples.features, examples.classes, plan, at, report)
    baseline, differences = int(examples.classes.value_counts().max()) / rows, compare(results, plan)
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
