"""`diffbayes fit`."""

import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from diffbayes.cli.outputs import check_output
from diffbayes.cli.table_options import TableArgument
from diffbayes.cli.terminal import note, progress_bar
from diffbayes.cli.training_options import TrainingOptions, learns_from_table

if TYPE_CHECKING:
    from diffbayes.classifiers.base import Classifier
    from diffbayes.streaming.examples import Examples

DEFAULT_MODEL = "BayesNetClassifier"
MODELS = (
    "BayesNetClassifier, NaiveBayes, TAN, KDB, SPODE, AODE, TANLd, KDBLd, SPODELd or AODELd, "
    "perhaps with options: 'KDB(k=3)'."
)

Target = Annotated[str, typer.Option("--target", "-t", metavar="COLUMN", help="The column of classes.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="An option of the model. Repeatable.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="For every random choice.")]


def prepare(model: "Classifier", examples: "Examples") -> None:
    """Tell the model what has been settled about the table."""
    if (examples.weights != 1).any():
        model.set_params(frequency_weights=examples.frequency_weights)
    told = {"keep": examples.kept, "as_is": examples.as_is, "keep_repeats": examples.keep_repeats}
    model.set_params(**{name: told[name] for name in model.get_params() if told.get(name)})


@learns_from_table
def fit(
    data: TableArgument,
    target: Target,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .json or .json.gz file. Default: standard output."),
    ] = None,
    model: Annotated[str, typer.Option("--model", "-m", metavar="NAME", help=MODELS)] = DEFAULT_MODEL,
    settings: Settings = None,
    seed: Seed = 0,
    *,
    training: TrainingOptions,
) -> None:
    """Learn a classifier from a table of numbers, categories, dates and missing values, and save it."""
    from diffbayes.cli.models import make_models
    from diffbayes.storage import save

    if output is not None:
        check_output(output, data)
        if not output.name.lower().endswith((".json", ".json.gz")):
            raise ValueError(
                f"{output}: a model is saved as .json or .json.gz, which `diffbayes convert` can export"
            )
    (title, classifier), *others = make_models([model], settings or (), seed).items()
    if others:
        raise ValueError("fit takes one --model; `diffbayes evaluate` compares several")
    examples = training.examples(data, target)
    prepare(classifier, examples)
    with progress_bar(f"Fitting {title}") as report:
        report(0, None)
        classifier.fit(examples.frame, examples.classes, examples.weights, report, examples.notation)
    if output is not None:
        save(classifier, output)
        note(f"Saved {title} to {output}.")
        return
    with tempfile.TemporaryDirectory() as folder:
        save(classifier, saved := Path(folder, "model.json"))
        sys.stdout.write(saved.read_text("utf-8"))
