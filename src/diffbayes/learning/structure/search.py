"""One search for a graph on coded rows: a method and a score, around missing cells and within a cost."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from diffbayes.errors import TooLargeError, bytes_text
from diffbayes.kernels.counts import family_counts
from diffbayes.kernels.learning.trends import NUMBER, Trends
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.structure.completion import Completion, joined_by_pairs, rounds_for
from diffbayes.learning.structure.deadline import Deadline
from diffbayes.learning.structure.knowledge import Knowledge, Parents
from diffbayes.learning.structure.orders import Effort, search_orders
from diffbayes.learning.structure.pc import Test, g_test, score_test, search_pc
from diffbayes.learning.structure.scores import Score, Scorer, largest_table, tabled
from diffbayes.learning.structure.tabu import search_tabu
from diffbayes.learning.structure.trends import adapted, is_bent, with_tables
from diffbayes.learning.structure.width import within_cost
from diffbayes.runtime.memory import machine_memory
from diffbayes.runtime.progress import Stage

METHODS = ("orders", "tabu", "pc")

_ROWS_TO_EXPLORE_ON = 40_000  # of a much larger table, all of whose rows then improve the result
_BYTES_A_PAIR = 40
_SECONDS_A_PAIR = 1e-9  # for each row, as is the next
_SECONDS_A_VARIABLE = 5e-7


class Found(NamedTuple):
    parents: Parents
    gain: float  # of the score, over the graph without arcs
    removed: list[tuple[int, int]]  # the arcs that the bound on the cost took out
    depends_on_cuts: bool = True
    trends: Trends | None = None  # with the bends and tables that were tried


@dataclass(frozen=True)
class Search:
    """It pickles, if its `test` does."""

    knowledge: Knowledge
    method: str
    score: Score
    test: Test | float | None
    """For PC: a function, the level of a G-test, or None to go by the score."""
    max_cost: float
    threads: int | None
    deadline: Deadline
    trends: Trends | None = None

    def run(
        self, rows: CodedRows, rng: np.random.Generator, stage: Stage, before: Found | None = None
    ) -> Found:
        """`before` is the result on much the same rows, to go on from.

        Where there are numbers, a first graph of straight lines shows what else is worth a try.
        """
        last = None if before is None else before.parents
        if (trends := (before and before.trends) or self.trends) is None or self.method == "pc":
            search = replace(self, trends=trends and trends._replace(tables=np.ones_like(trends.tables)))
            return search._run(rows, rng, stage, last, Effort.FULL)[0]
        total = rows.weights.sum()
        if is_first := last is None:
            # Lines leave a search fewer local optima than tables do.
            effort = Effort.LIGHT if 2 * np.sum(trends.kinds == NUMBER) > len(trends.kinds) else Effort.FULL
            last = self._run(rows, rng, stage.part(0, 0.5), None, effort)[0].parents
        trends = adapted(trends, last, total)
        effort = Effort.AGAIN if is_first and trends.bends.any() else Effort.NEAR
        found, scorer = replace(self, trends=trends)._run(rows, rng, stage.part(0.5, 0.8), last, effort)
        if NUMBER not in trends.kinds or self.deadline.is_past():
            return found
        if found.parents != last:
            scorer = scorer.with_trends(adapted(scorer.scoring.trends, found.parents, total))
        tried = trends.tables
        trends = with_tables(scorer, found.parents, self.knowledge.allowed, self.threads)
        if (trends.tables > tried).any():
            search = replace(self, trends=trends)
            found, scorer = search._run(
                rows, rng, stage.part(0.8, 1), found.parents, Effort.AGAIN if is_first else Effort.NEAR
            )
        is_number = trends.kinds == NUMBER
        # A number may switch a category at a threshold, which only a cut right on it would show.
        may_switch = any(is_number[own].any() and not is_number[v] for v, own in enumerate(found.parents))
        return found._replace(depends_on_cuts=may_switch or is_bent(scorer, found.parents), trends=trends)

    def _run(
        self, rows: CodedRows, rng: np.random.Generator, stage: Stage, last: Parents | None, effort: Effort
    ) -> tuple[Found, Scorer]:
        is_large = self.method == "orders" and len(rows) > 2 * _ROWS_TO_EXPLORE_ON <= rows.weights.sum()
        counted = self._counted(rows)
        is_complete = counted.states.min(axis=0, initial=0) >= 0
        are_mostly_complete = 2 * rows.weights[is_complete].sum() >= rows.weights.sum()
        is_first = last is None
        some = None
        if is_large:
            some = rng.poisson(rows.weights * (_ROWS_TO_EXPLORE_ON / rows.weights.sum())).astype(np.float64)
        elif is_first and is_complete.any() and not is_complete.all():
            some = rows.weights * is_complete
        if some is not None:
            found, scorer = self._run(rows.reweighted(some), rng, stage.part(0, 0.3), last, effort)
            if (is_large or are_mostly_complete) and self.deadline.is_past():
                return found, scorer
            last = found.parents
            stage = stage.part(0.3, 1)

        sizes = rows.sizes.tolist()
        required = self.knowledge.required
        rows = _without_empty_states(rows)
        completion = Completion(rows, rng)
        parents = last or self.knowledge.start
        largest = max(math.prod(sizes[u] for u in (v, *own)) for v, own in enumerate(self.tables(required)))
        rounds = min(completion.rounds, rounds_for(counted))
        rounds = rounds if is_first and not is_large else math.ceil(rounds / 3)
        for at in range(rounds):
            if at and self.deadline.is_past():
                break
            is_joined = not at and is_first and not is_complete.all() and not is_large
            drawn_by = tabled(parents, sizes, max(largest, largest_table(rows.weights.sum())))
            completion.redraw(
                joined_by_pairs(rows, drawn_by, self.score) if is_joined else drawn_by, self.deadline
            )
            scorer = Scorer(completion.rows, self.score, completion.copies, largest, self.trends)
            start = [
                own if scorer.family(v, own) > -math.inf else required[v] for v, own in enumerate(parents)
            ]
            # Random moves take most of the time, and are of little use while the draws still change.
            left = rounds - 1 - at
            is_near = is_large or bool(left if are_mostly_complete else left % 2)
            searched = self._search(
                scorer,
                start,
                rng,
                stage.part(at / rounds, (at + 1) / rounds),
                Effort.NEAR if is_near else effort,
            )
            tables = self.tables(searched)
            kept = within_cost(
                tables, self.tables(required, searched), sizes, scorer.losses, self.max_cost, self.deadline
            )
            parents = [
                own if table else whole for own, table, whole in zip(kept, tables, searched, strict=True)
            ]
        removed = [(u, v) for v, own in enumerate(searched) for u in own if u not in parents[v]]
        return Found(parents, scorer.gain(parents), removed), scorer

    def tables(self, parents: Parents, judged: Parents | None = None) -> Parents:
        """Without the parents of the families that have a number in the `judged` graph, or in this one.

        Those may be regressions, which cost little to ask whatever their width.
        """
        if (trends := self.trends) is None:
            return parents
        has_number = [NUMBER in trends.kinds[[v, *own]] for v, own in enumerate(judged or parents)]
        return [[] if has_number[v] and trends.is_child[v] else own for v, own in enumerate(parents)]

    def _counted(self, rows: CodedRows) -> CodedRows:
        """With only the variables whose gaps a table may see. Regressions have theirs filled already."""
        if (trends := self.trends) is None:
            return rows
        is_counted = (trends.kinds != NUMBER) | trends.tables.any(axis=1) | ~trends.is_child.all()
        return CodedRows(rows.states[is_counted], rows.sizes[is_counted], rows.weights)

    def _search(
        self, scorer: Scorer, start: Parents, rng: np.random.Generator, progress: Stage, effort: Effort
    ) -> Parents:
        knowledge = self.knowledge
        if self.method == "orders":
            return search_orders(scorer, knowledge, start, rng, self.threads, progress, self.deadline, effort)
        if self.method == "tabu":
            return search_tabu(scorer, knowledge, start, self.threads, progress, self.deadline)
        if callable(self.test):
            test = self.test
        else:
            test = score_test(scorer) if self.test is None else g_test(scorer, self.test)
        parents = search_pc(test, knowledge, progress, self.deadline)
        for v, own in enumerate(parents):  # tests know no limit on parents
            own.sort(key=lambda u: (u not in knowledge.required[v], -scorer.family(v, [u])))
            del own[knowledge.max_parents :]
        return [sorted(own) for own in parents]


def refuse_hopeless(columns: int, rows: int, searches: int, time_limit: float) -> None:
    """By the time that searches usually take on one thread."""
    size = f"{columns:,} columns and {rows:,} rows"
    if (needed := _BYTES_A_PAIR * columns**2 + 24 * columns * rows) > machine_memory():
        raise TooLargeError(
            f"a search on {size} needs {bytes_text(needed)} of memory", "Take fewer of either."
        )
    seconds = searches * max(rows, 1000) * columns * (_SECONDS_A_PAIR * columns + _SECONDS_A_VARIABLE)
    if not seconds <= time_limit:
        raise TooLargeError(
            f"learning from {size} would take about {seconds:,.{0 if seconds >= 10 else 2}f} seconds",
            f"Take fewer of either, or raise `time_limit` from {time_limit:,g}.",
        )


def _without_empty_states(rows: CodedRows) -> CodedRows:
    """A state that a column only declares must not count against its arcs."""
    used = {v: family_counts(rows, [v]) > 0 for v in range(len(rows.sizes))}
    return rows.recoded({v: flags.cumsum() - 1 for v, flags in used.items() if not flags.all()})
