"""Declared signatures, kernels that run as Python, and every private name of Numba's that we lean on."""

from unittest import mock

import numpy as np
import pytest

import diffbayes as db
from diffbayes.contraction.planning import planner
from diffbayes.kernels import compiler, counts
from diffbayes.kernels.jit import Kernel, kernels_in
from diffbayes.learning.structure.scores import Score
from diffbayes.runtime.kernel_groups import PARTS
from tests.helpers import grid

KERNELS = {
    each for groups in PARTS.values() for group in groups for name in group for each in kernels_in(name)
}


def test_numba_has_the_private_names_that_we_replace_or_call():
    dispatcher, library = compiler.numba.njit(lambda: 0), compiler.JITCodeLibrary
    codegen = compiler.cpu_target.target_context.codegen()
    names = [
        (dispatcher, "_cache _compile_for_args get_call_template"),
        (library, "_optimize_functions _optimize_final_module _finalize_final_module has_dynamic_globals"),
        (codegen, "_data_layout magic_tuple"),
        (codegen.create_library("empty"), "_finalized"),
        (compiler.compiler.Compiler, "compile_extra"),
        (compiler.compiler.CompileResult, "_rebuild _reduce"),
        (compiler.compiler.Flags(), "no_compile"),
        (compiler.NullCache, "load_overload save_overload"),
        (compiler.cpu_target.target_context, "insert_user_function"),
        (compiler.cpu_target.typing_context, "refresh resolve_value_type"),
        (compiler.rtsys, "initialize"),
        (compiler.numba.config, "BOUNDSCHECK DISABLE_JIT"),
    ]
    assert [name for owner, own in names for name in own.split() if not hasattr(owner, name)] == []


def test_kernels_are_compiled_for_their_declarations_alone():
    """Whatever the tests before this one have passed to them."""
    for each in KERNELS:
        assert set(each.dispatcher.overloads) <= set(compiler.signatures(each)), each.function


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "disguise", [read_only, np.asfortranarray, lambda states: states.astype(np.int8), lambda s: s.astype(int)]
)
def test_other_arrays_are_converted_and_their_changes_passed_on(disguise):
    count = counts._count_family
    count.load()
    states, strided = disguise(np.array([[0, 1, 1], [1, 1, -1]], np.int32)), np.zeros(8)
    count(states, np.array([2, 2]), np.array([1, 2, 4]), np.array([0, 1]), strided[::2])
    assert strided.tolist() == [0, 0, 1, 0, 0, 0, 2, 0]
    assert len(count.dispatcher.overloads) == 1


def test_a_conversion_that_would_lose_something_is_refused():
    with pytest.raises(TypeError, match="not 2 of float64"):
        counts._count_family(np.full((1, 1), 0.5), np.array([2]), np.ones(1), np.array([0]), np.zeros(2))


def test_a_deferred_kernel_gives_the_same_as_python():
    def answers(run):
        with mock.patch.object(Kernel, "__call__", lambda each, *given: run(each)(*given)):
            engine = db.Engine(grid(4, states=3))
            rows = engine.sample(60, seed=0).iloc[:, :11].set_axis(list("abcdefghijk"), axis=1)
            net = db.learn_network(rows.assign(k=rows["a"], j=rows["b"]))
            tested = db.learn_network(rows.iloc[:, :4], method="pc")
            charges = Score().costs(60, 2, np.array([4, 90]), np.array([4, 35]))
            moves = [[0.9, 0.2], [0.1, 0.8]]
            chain = db.DynamicNet(db.BayesNet({"x": []}, {"x": [0.5, 0.5]}), {"x": ([("x", -1)], moves)})
            graph, tree = engine._compiled.problem.graph, engine._compiled.problem.tree
            annealed = planner.improve(graph, tree, graph.sizes, np.ones(len(graph.starts) - 1, bool), 1000)
            batch = engine.query_indices([(3, 3)], [[0], [-1]], [(0, 0)], {(1, 1): [1, 2, 3]})
            effects = db.sensitivity(db.examples.asia(), "lung", "yes", {"xray": "yes"}, goal=0.3)
            exact = (
                dict(net.parents),
                dict(tested.parents),
                annealed.pairs.tolist(),
                chain.sample(9, seed=0).to_dict(),
            )
            return exact, [*net.tables.values(), charges, batch.array((0, 0)), effects.select_dtypes(float)]

    interpreted = set()

    def as_python(each):
        interpreted.add(each)
        return each.interpreted if each._cost else each.dispatcher

    (ours, our_numbers), (theirs, their_numbers) = answers(as_python), answers(lambda each: each.dispatcher)
    assert ours == theirs
    for own, other in zip(our_numbers, their_numbers, strict=True):
        np.testing.assert_allclose(own, other, 1e-12)
    assert {each.function.__name__ for each in KERNELS - interpreted if each._cost} == set()
