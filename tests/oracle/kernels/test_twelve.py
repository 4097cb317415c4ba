"""The declarations of the twelve, against the scalar `reference` that they stand for."""

import ast
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import oracle
import reference
from oracle.generate.stream import Stream
from oracle.kernels.registry import KERNELS
from oracle.model.tensor import bits
from oracle.run.definitions import space_of


@cache
def sample(name):
    """The calls that the kernel lists, and a part of the others. Each small one has held the model to the reference."""
    stream = Stream(space_of(KERNELS[name]), 3)
    listed = [len(pins.arguments) == len(stream.kernel.params) for pins in stream.pins]
    stream.pins = [p for at, p in enumerate(stream.pins) if p.size <= 2500 and (listed[at] or at % 16 == 0)]
    return list(stream.cases(range(len(stream.pins))))


@pytest.mark.parametrize("name", KERNELS)
def test_a_default_check_reaches_every_tag(name):
    seen = frozenset().union(*(case.tags for case in sample(name)))
    only_huge_or_stored = {"index-overflow", "value-rounded"}
    assert {tag for tag, kind in KERNELS[name].tag_classes.items() if kind != "limit"} - seen <= only_huge_or_stored


@pytest.mark.parametrize("name", KERNELS)
def test_the_errata_are_those_that_the_transliteration_meets(name):
    for case in (case for case in sample(name) if case.kind != "limit" and case.size < 300):
        met = ""
        try:
            with suppress(ValueError):
                getattr(reference, name)(*case.plain_args())
        except reference.UndefinedBehavior as undefined:
            met = undefined.erratum
        assert case.erratum == met, case.plain_args()


@pytest.mark.parametrize("name", KERNELS)
def test_the_model_agrees_with_the_reference_on_larger_cases_which_hold_full_data(name):
    larger = [case for case in sample(name) if case.answer.outputs and case.size > 300][-15:]
    for case in larger:
        got, right = case.answer.outputs[0].array, KERNELS[name](*case.plain_args())
        assert ((bits(got) == bits(right)) | ((got != got) & (right != right))).all()
    assert max(len(np.unique(bits(case.tensors[0].data))) for case in larger) > 200


def test_a_model_that_disagrees_stops_the_check():
    @oracle.define(x=oracle.Tensor("n", ["int8"]), returns=oracle.Tensor("n"), model=np.negative)
    def inverted(x):
        return ~x

    with pytest.raises(oracle.UsageError, match="the model of inverted disagrees with its reference"):
        oracle.check(np.invert, inverted, save=None)


def test_they_are_declared_through_public_names_alone():
    for file in Path(oracle.__file__).with_name("kernels").glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom):
                assert not node.module.startswith(("oracle.declare", "oracle.generate", "oracle.expect")), file
                assert node.module != "oracle" or {name.name for name in node.names} <= set(oracle.__all__), file
