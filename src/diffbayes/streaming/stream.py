"""Each row in gives one row out, chunk by chunk, in this process or on Dask."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from diffbayes.analysis.hypotheses import as_engine
from diffbayes.data.schema import Schema
from diffbayes.data.unseen import Unseen
from diffbayes.datafiles import Chunk, ReadOptions, TableFile, open_table, write_table
from diffbayes.datafiles.parquet import SUFFIXES
from diffbayes.datafiles.passing import sheet_values
from diffbayes.datafiles.reading import Progress
from diffbayes.datafiles.totals import naming_totals
from diffbayes.datafiles.writing import AnyPath, suffix_of
from diffbayes.errors import counted, listed, warn_of_rows
from diffbayes.inference import Engine, Evidence
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods, Targets
from diffbayes.inference.figures import LEVELS
from diffbayes.network import Network
from diffbayes.runtime.atomic import atomic_folder
from diffbayes.runtime.overwrite import refuse_overwrite
from diffbayes.runtime.partitions import map_in_order
from diffbayes.streaming.following import Follower
from diffbayes.streaming.imputing import Imputer
from diffbayes.streaming.reader import TableReader, feature_reader
from diffbayes.streaming.tasks import Doubter, Predictor, Scorer, Task
from diffbayes.streaming.trace import Trace
from diffbayes.streaming.workers import from_workers, part_name, parts_for_workers
from diffbayes.temporal import DynamicNet

if TYPE_CHECKING:
    from diffbayes.classifiers.base import Classifier
    from diffbayes.classifiers.choosing import Costs, Threshold

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TableStream:
    """A table file, and the file for its answers. Each method does what the command of its name does.

    Memory does not grow with the rows. Without an `output`, CSV goes to standard output. Each method gives
    the number of rows that it wrote. The fields from `keep` to `verbatim` are the commands' options.
    `client` is a Dask client to work on, and `progress(done, total)` is called as the file is read.
    """

    source: AnyPath
    output: AnyPath | None = None
    options: ReadOptions | None = None
    _: KW_ONLY
    keep: Sequence[str] | str = ()
    all_columns: bool = False
    keep_empty: bool | None = None
    verbatim: bool = False
    client: Any = None
    progress: Progress | None = None

    def score(
        self,
        net: Network | Engine,
        targets: Targets = None,
        evidence: Findings = None,
        likelihoods: Likelihoods = None,
        do: Interventions = None,
        *,
        quantiles: Sequence[float] = LEVELS,
    ) -> int:
        """Write the targets' posteriors for each row. The evidence holds for every row.

        A number gets its mean, its standard deviation and these `quantiles`.
        """
        engine = as_engine(net)
        asked = [] if targets is None else engine.net._named(targets)
        case = Evidence(engine.net, evidence, likelihoods, do)
        with open_table(self.source, self.options) as table:
            reader = self._reader(engine.net, table)
            for name in (reader.columns[v] for v in asked if v in reader.columns):
                advice = f"`keep={name!r}` leaves it unread"
                _log.info(f"The column {name!r} counts as findings on that target; {advice}.")
            return self._answer(table, Scorer(engine, reader, asked or engine.net.variables, case, quantiles))

    def predict(self, model: "Classifier", *, threshold: "Threshold" = None, costs: "Costs" = None) -> int:
        """Write each row's class, as `model.predict` chooses it, and each class's probability."""
        with open_table(self.source, self.options) as table:
            reader = feature_reader(model, table, self.keep)
            return self._answer(table, Predictor(model, reader, threshold, costs))

    def impute(self, net: Network | Engine) -> int:
        """Write the same table with its empty cells filled, as `Engine.impute` fills them.

        Text is filled in the notation of its column, and semicolons between the cells stay.
        """
        engine = as_engine(net)
        with open_table(self.source, self.options) as table:
            is_parquet = self.output is not None and (
                os.path.isdir(self.output) or suffix_of(self.output) in SUFFIXES
            )
            imputer = Imputer(engine, self._reader(engine.net, table), table.has_layout and is_parquet)
            whole = replace(self, all_columns=True, keep_empty=bool(self.keep_empty))
            return whole._answer(table, imputer, semicolons=table.options.separator == ";")

    def surprise(self, net: Network | Engine) -> int:
        """Write each cell's surprise; and each row's strangest variable, mean surprise and anomaly score."""
        engine = as_engine(net)
        with open_table(self.source, self.options) as table:
            doubter = Doubter(engine, self._reader(engine.net, table))
            return replace(self, keep_empty=bool(self.keep_empty))._answer(table, doubter)

    def filter(
        self,
        net: DynamicNet,
        targets: Targets = None,
        *,
        id: str | None = None,
        time: str | None = None,
        state: AnyPath | None = None,
        chart: AnyPath | None = None,
        quantiles: Sequence[float] = LEVELS,
        **options: Any,
    ) -> int:
        """Write the targets' posteriors given the rows so far. This always works in one process.

        `id` and `time` name columns. The work goes on from the JSON file `state` if that exists, and writes
        it at the end. `chart` is a picture of the first sequence. `options` are those of `net.filter`.
        With formulas, the columns are those of `score`.
        """
        written = [Path(path).resolve() for path in (self.output, state, chart) if path is not None]
        if len(set(written)) < len(written):
            raise ValueError("`output`, `state` and `chart` must be different files")
        for path in written:
            refuse_overwrite(path, [self.source])
            if not path.parent.is_dir():
                raise ValueError(f"{path.parent}: No such folder")
        asked = net.variables if targets is None else list(dict.fromkeys(net.first._named(targets)))
        trace = None if chart is None else Trace(Path(chart), net, asked)
        with open_table(self.source, self.options) as table:
            id, time = (None if name is None else table.column(name) for name in (id, time))
            reader = self._reader(net.first, table, *filter(None, [id, time]))
            kind: type[Follower] = Follower
            if net._has_expressions:
                from diffbayes.streaming.following_numbers import NumericFollower  # which loads SciPy

                kind = NumericFollower
            follower = kind(net, reader, asked, (id, time), options, trace, quantiles)
            if state is not None and os.path.exists(state):
                follower.resume(Path(state))
            rows = replace(self, client=None)._answer(table, follower)
        follower.warn_of_estimates()
        if trace is not None:
            trace.save()
        if state is not None:
            follower.save(Path(state))
        return rows

    def __post_init__(self) -> None:
        if isinstance(self.keep, str):
            object.__setattr__(self, "keep", [self.keep])

    def _reader(self, net: Network, table: TableFile, *unread: str) -> TableReader:
        return TableReader(Schema.of_network(net), table, "variable", [*self.keep, *unread])

    def _answer(self, table: TableFile, task: Task, semicolons: bool = False) -> int:
        task.pass_through(table.names if self.all_columns else task.reader.others)
        rows = 0
        impossible = 0
        first = list[str]()
        unseen = Unseen()
        retype = partial(sheet_values, options=table.options) if table.has_layout else None
        with ExitStack() as stack:
            folder = None
            file = self.output
            if file is not None and os.path.isdir(file):
                refuse_overwrite(file, [table.path])
                folder = stack.enter_context(atomic_folder(Path(file)))
                file = folder / part_name(0)
            parts, workers_write = parts_for_workers(self.client, table, task, folder)
            if not workers_write:
                write = stack.enter_context(
                    write_table(file, [table.path], self.verbatim, retype, semicolons)
                )
            if task.reader.others:
                _log.info(f"Passing through, unread: {listed(task.reader.others, most=100)}.")
            if parts:
                answers = from_workers(
                    self.client, task, parts, folder if workers_write else None, self.progress
                )
            elif self.client is None:
                answers = map(task, self._pieces(table, task))
            else:
                answers = map_in_order(self.client, task, self._pieces(table, task))
            for answer in answers:
                if not workers_write:
                    write(answer.cells)
                rows += answer.rows
                unseen += answer.unseen
                impossible += len(answer.impossible)
                first = first or answer.impossible[:1]
            unseen.report()
        if impossible:
            warn_of_rows(impossible, f"impossible evidence, {task.of_impossible}", first[0])
        if self.output is not None:
            _log.info(f"Wrote {counted(rows, 'row')} to {self.output}.")
        return rows

    def _pieces(self, table: TableFile, task: Task) -> Iterator[Chunk]:
        """Those that have rows, since the first sets the output's types; or else one without."""
        # By default a row of empty cells is a case of which nothing is known, unless the table has other
        # columns, such as an id, that a case would have filled.
        keep_empty = not task.reader.others if self.keep_empty is None else self.keep_empty
        before = 0.0
        is_empty = True
        for chunk in naming_totals(table, table.chunks(keep_empty=keep_empty)):
            after = chunk.progress or 0
            for at, piece in enumerate(chunk.split(task.max_rows) if len(chunk) else ()):
                if self.progress:
                    share = before + (after - before) * at * task.max_rows / len(chunk)
                    self.progress(share, None if chunk.progress is None else 1)
                is_empty = False
                yield piece
            before = after
        if is_empty:
            yield chunk
