"""The targets that `init` writes: a small working kernel, and an outline of each of the user's own."""

import keyword
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from oracle.declare.kernel import Kernel
from oracle.declare.parameters import TensorType
from oracle.targets import abi
from oracle.targets.c_sources import template
from oracle.targets.contract import Contract

_TABLE = 'KERNELS = {"bitwise_not": answer_bitwise_not'


def python(own: Sequence[Kernel]) -> str:
    def outline(kernel: Kernel) -> str:
        params = ", ".join(name + "_" * keyword.iskeyword(name) for name in kernel.params)
        result = "a tensor" if kernel.output_count == 1 else f"a tuple of {kernel.output_count} tensors"
        comments = _lines("    # {}\n", *_tensors(kernel, "None"), f"Return {result if kernel.output_count else None}.")
        return f"\n\ndef {kernel.name}({params}):\n{comments}    raise oracle.Unsupported\n"

    return template("my_kernels.py") + "".join(map(outline, own))


def c(own: Mapping[Kernel, Contract]) -> str:
    def outline(kernel: Kernel) -> str:
        comments = _lines("    /* {} */\n", *_tensors(kernel, "a null pointer"))
        return f"\n{abi.prototype(kernel, own[kernel])}\n{{\n{comments}    return KO_UNSUPPORTED;\n}}\n"

    return template("my_kernels.c") + "".join(map(outline, own))


def program(own: Sequence[Kernel]) -> str:
    def outline(kernel: Kernel) -> str:
        reply = '{"out": TENSOR}' if kernel.output_count == 1 else f'{{"outs": [{kernel.output_count} tensors]}}'
        comments = _lines(
            "    # {}\n",
            f"The arguments are {', '.join(kernel.params)}.",
            *_tensors(kernel, "left out"),
            f"Return {reply}.",
        )
        return f'def answer_{kernel.name}(tensors, attrs):\n{comments}    return {{"unsupported": True}}\n\n\n'

    entries = "".join(f', "{kernel.name}": answer_{kernel.name}' for kernel in own)
    return template("my_program.py").replace(_TABLE, "".join(map(outline, own)) + _TABLE + entries)


def _lines(form: str, *texts: str) -> str:
    return "".join(map(form.format, texts))


def _tensors(kernel: Kernel, absent: str) -> Iterator[str]:
    """What a declaration says of each input and output."""
    if kernel.strategy is not None:
        return
    declared = kernel.signature
    outputs = zip(abi.output_names(kernel.output_count), declared.returns[: kernel.output_count], strict=True)
    for name, tensor in (*declared.tensors.items(), *outputs):
        remarks = f"; it may be {absent}" * tensor.optional + "; change it in place" * tensor.mutated
        yield f"{name} has {_described(tensor, next(iter(kernel.params)))}{remarks}."


def _described(tensor: TensorType, first: str) -> str:
    dtypes = " or ".join(str(np.dtype(dtype)) for dtype in tensor.dtypes or ())
    return f"the shape [{', '.join(tensor.axes.split())}], in {dtypes or f'the dtype of {first}'}"
