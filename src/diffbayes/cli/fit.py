"""`diffbayes fit` and `diffbayes evaluate`."""

import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from diffbayes.cli.table_options import TableArgument, chooses_columns, reads_table
from diffbayes.cli.terminal import compile_notice, note, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from diffbayes.cli.tables.examples import Examples

_DEFAULT_MODEL = "BayesNetClassifier"
_MODELS = (
    "BayesNetClassifier, NaiveBayes, TAN, KDB, SPODE, AODE, TANLd, KDBLd, SPODELd or AODELd, "
    "perhaps with options: 'KDB(k=3)'."
)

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
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    seed: Seed = 0,
    *,
    columns: dict[str, list[str]],
    reading: Any,
) -> None:
    """Cross-validate classifiers on the same folds: accuracy, log loss and confusion matrix."""
    from diffbayes.cli.models import make_models
    from diffbayes.cli.tables.evaluating import cross_validate

    models = make_models(model or [_DEFAULT_MODEL], settings or (), seed)
    examples = _examples(data, reading, target, columns)
    with compile_notice(), progress_bar("Cross-validating") as report:
        results = cross_validate(models, examples.features, examples.classes, folds, seed, report)
    labels, rows = examples.classes.cat.categories.tolist(), len(examples.classes)
    baseline = int(examples.classes.value_counts().max()) / rows
    if as_json:
        scores = {title: asdict(result) for title, result in results.items()}
        print_json({"rows": rows, "folds": folds, "classes": labels, "baseline": baseline, "models": scores})
        return
    print_table(
        ["model", "accuracy", "sd of folds", "log loss"],
        [[title, result.accuracy, result.accuracy_sd, result.log_loss] for title, result in results.items()],
    )
    print(f"\n{folds}-fold cross-validation of {rows:,} rows. The largest class has {baseline:.1%} of them.")
    for title, result in results.items():
        print()
        print_table(
            [f"{title}: true \\ predicted", *labels],
            [[str(label), *counts] for label, counts in zip(labels, result.confusion, strict=True)],
        )
