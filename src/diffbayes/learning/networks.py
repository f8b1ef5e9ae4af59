"""`learn_network`: a network from independent rows, or a dynamic one from sequences."""

from typing import Unpack, overload

from diffbayes.data.frames import Frame
from diffbayes.learning.discovery import Options, learn_static
from diffbayes.learning.dynamic.discovery import learn_dynamic
from diffbayes.network import BayesNet, Label
from diffbayes.temporal import DynamicNet
from diffbayes.temporal.sequences import Sequences


@overload
def learn_network(frame: Frame, **options: Unpack[Options]) -> BayesNet: ...
@overload
def learn_network(
    frame: Frame, *, lags: int, id: Label = None, time: Label = None, **options: Unpack[Options]
) -> DynamicNet: ...
def learn_network(
    frame: Frame, *, lags: int | None = None, id: Label = None, time: Label = None, **options: Unpack[Options]
) -> BayesNet | DynamicNet:
    """A network from a pandas, polars or Arrow table: its arcs, and a table or a regression for each column.

    Every row counts, also with empty cells. Columns that are empty or look like ids are left out with a
    warning, unless they are named in `keep`. Warnings also name what else was assumed: that text is numbers,
    that a column is a tick box or that a value is no measurement, which `as_is` overrules for some columns;
    and that rows are copies, which `keep_repeats` overrules.

    - `require`, `forbid` and `allow` are (parent, child) pairs. With `allow`, the search adds no other arcs.
      No arc leads from one of the `tiers`, which are lists of columns, to an earlier one; `...` is the tier
      of all other columns. `max_parents` limits each variable's parents, and `start` is a structure to search
      from.
    - `bins` gives plain tables on given cuts: a number of quantile bins, or for some columns a number or a
      list of cuts. By default, a column of up to 12 different whole numbers keeps them as its states.
    - `weights` are one for each row, or the name of a column. `frequency_weights` says whether they are
      counts or only say how rows compare. It is needed only where the table does not show that.
    - `interventions` names a column that says which variables an experiment set in each row. Such a row
      teaches all but those variables' own distributions, and so shows which way arcs point.
    - `method` is "orders", "tabu" or "pc", and `score` is "sparse", "qnml", "bic" or "bdeu", the last with
      its `equivalent_sample_size`. PC-stable goes by a G-test at the level `alpha` (0.01), by the `score` if
      one is named, or by `test(a, b, given)`, which says whether two variables are independent.
    - `max_cost` bounds a query's multiply-adds (1e8). The weakest arcs beyond it go, with a warning.
    - A search that is estimated to take over `time_limit` seconds (3,600) is refused. One that reaches
      the limit stops there, with the best graph so far and a warning. It uses `seed` (0) and `threads`, and
      calls `progress(done, total)`.
    - With `lags`, the rows are steps, and the result is a `DynamicNet` whose parents lie up to that many
      steps back. `id` and `time` are as that class describes them, and an arc may start at `(name, -1)`.

    >>> import diffbayes as db
    >>> rows = db.Engine(db.examples.asia()).sample(5000, seed=0)
    >>> sorted(learn_network(rows).parents["either"])
    ['lung', 'tub']
    """
    if lags is not None:
        if options.get("interventions") is not None:
            raise ValueError("`interventions` is for independent rows, and cannot be combined with `lags`")
        return learn_dynamic(Sequences.of(frame, id, time), lags, options)
    if id is not None or time is not None:
        raise ValueError("`id` and `time` are for sequences; give `lags` too")
    return learn_static(frame, options)
