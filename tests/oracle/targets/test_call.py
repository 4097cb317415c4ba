"""C kernels that are checked through their own signatures, with the contract's `call`."""

import itertools
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import oracle
from oracle import Tensor
from oracle.expect.solve import solve
from oracle.model import tensor
from oracle.model.case import Call
from oracle.run.options import Options
from oracle.run.session import started
from oracle.targets import abi
from oracle.targets.contract import Contract
from oracle.targets.glue import glue_source
from oracle.targets.statement import Statement
from oracle.targets.strides import fit_case
from tests.oracle.targets.c_kernels import GEMM, GEMM_CALL, MATMUL, matmul

pytestmark = pytest.mark.usefixtures("folder")

STRICT = "cflags=-Wall -Wextra -Werror"
FLOAT32 = "dtypes=float32"


def numbers(*shape, strides=None, dtype=np.float32):
    values = (np.arange(int(np.prod(shape))) % 7 + 1).reshape(shape).astype(dtype)
    return tensor.Tensor.of(values, tensor.Layout(strides))


PLAIN = Call(matmul, (numbers(3, 4), numbers(4, 5)))
PADDED = Call(matmul, (numbers(3, 4, strides=(6, 1)), numbers(4, 5, strides=(8, 1))), out_view="padded")


def run(target, calls, *declare):
    """The execution of each call, on one start of the target."""
    kernel = calls[0].kernel
    with started([target], Options.of(kernel, declare=declare)) as session:
        (executor,) = session.executors(kernel)
        executions = [executor.run(solve(call)) for call in calls]
    assert not any(execution.outcome.unsupported for execution in executions)
    return executions


def symptoms(target, calls, *declare):
    return [execution.verdict.symptom for execution in run(target, calls, *declare)]


def gemm(old="", new="", name="gemm.c"):
    assert old in GEMM
    Path(name).write_text(GEMM.replace(old, new))
    Path("gemm.h").write_text(GEMM[GEMM.index("void gemm") : GEMM.index("\n{")] + ";\n")
    return name


def shell(line):
    subprocess.run(shlex.split(line), check=True)


@pytest.mark.parametrize(
    ("target", "build"),
    [
        ("gemm.c", []),
        ("gemm.cpp", ["cp gemm.c gemm.cpp"]),
        ("libgemm.a", ["cc -c -fPIC gemm.c", "ar rc libgemm.a gemm.o"]),
        (
            "with space/libgemm.so",
            ["mkdir 'with space'", "cc -shared -fPIC -Wl,-soname,libgemm.so.7 gemm.c -o 'with space/libgemm.so'"],
        ),
    ],
)
def test_a_target_is_source_an_archive_or_a_library(target, build):
    gemm()
    for line in build:
        shell(line)
    include = ["include=gemm.h"] * ("lib" in target)
    executions = run(target, [PLAIN, PADDED], GEMM_CALL, STRICT, *include)
    assert [each.verdict.symptom for each in executions] == ["", ""]
    assert {"strided", "strided-out"} <= executions[1].case.tags


@pytest.mark.parametrize(
    ("right", "wrong", "symptom", "words"),
    [
        ("i * lda", "i * k", "wrong value", "a with the strides [6, 1]"),
        ("i * ldc", "i * n", "overrun", "gaps"),
        ("= sum;", "= sum;\nif (i + 1 < m && j + 1 == n) c[i * ldc + n] = 0;", "overrun", "gaps"),
    ],
)
def test_a_misused_leading_dimension_shows_only_with_padded_rows(right, wrong, symptom, words):
    plain, padded = run(gemm(right, wrong), [PLAIN, PADDED], GEMM_CALL)
    assert (plain.verdict.symptom, padded.verdict.symptom) == ("", symptom)
    assert words in "\n".join([padded.verdict.detail, *padded.outcome.notes])


def test_a_check_finds_an_ignored_lda_and_its_command_finds_it_again(command, write):
    write("ops.py", MATMUL)
    arguments = gemm("i * lda", "i * k"), "--define", "ops.py", "--declare", GEMM_CALL
    status, printed = command("check", *arguments, "--seed", 1, "-x", "--no-sweeps")
    assert (status, "dense=true" in printed) == (1, False), printed
    again = shlex.split(re.search("again: kernel-oracle (.*)", printed)[1])
    assert command(*again)[0] == 1
    gemm()
    assert command(*again)[0] == 0


def test_many_cases_of_a_check_have_padded_rows():
    report = oracle.check(gemm(), matmul, declare=GEMM_CALL, seed=1, cases=150, sweeps=False)
    assert report.ok, report
    assert min(report.results[0].tags[tag] for tag in ("strided", "strided-out")) > 15


def test_strides_that_the_statement_does_not_name_stay_dense():
    assert symptoms(gemm(), [PADDED], "call=gemm(m, n, k, a, k, b, b_stride[0], out, n)") == [""]
    (execution,) = run(gemm("i * lda", "i * k"), [PADDED], GEMM_CALL, "dense=true")
    assert (execution.verdict.symptom, "strided" in execution.case.tags) == ("", False)


@oracle.define(x=Tensor("*batch n", ["float32"]), returns=Tensor("*batch n"), compare=oracle.Exact())
def negate(x):
    return -x


@pytest.mark.parametrize("shape", [(5,), (3, 5), (2, 3, 5), (2, 1, 3, 1)])
@pytest.mark.parametrize("named", ["x_stride[0]", "x_stride[1]", "x_stride[0], x_stride[1]"])
def test_every_layout_becomes_one_that_the_named_strides_describe(shape, named):
    contract = Contract(call=f"f({named})")
    whole = np.empty([2 * size for size in shape], np.int8)
    for steps, order in itertools.product(itertools.product((1, 2, -1), repeat=len(shape)), "CF"):
        strides = np.asarray(whole, order=order)[tuple(slice(None, None, step) for step in steps)].strides
        given = numbers(*shape, strides=strides)
        case = fit_case(solve(Call(negate, (given,))), contract)
        assert fit_case(case, contract) is case
        strides = case.inputs[0].layout.strides or tensor.dense_strides(shape)
        offsets = (np.indices(shape).reshape(len(shape), -1).T @ strides).reshape(-1, shape[-1])
        step = strides[-1] if "[1]" in named else 1
        pitch = strides[-2] if "[0]" in named and shape[1:] else shape[-1] * step
        assert (offsets == np.arange(len(offsets))[:, None] * pitch + np.arange(shape[-1]) * step).all()
        assert len(np.unique(offsets)) == offsets.size
        assert offsets.min() == 0


ROWS = """
void rows(long count, long n, const float *x, long ldx, float *y, long ldy)
{
    for (long i = 0; i < count; i++)
        for (long j = 0; j < n; j++)
            y[i * ldy + j] = -x[i * ldx + j];
}
"""


def test_a_group_of_axes_is_one_axis_and_in_place_keeps_to_the_strides_of_both(write):
    inputs = numbers(5), numbers(2, 3, 5, strides=(21, 7, 1)), numbers(3, 5, strides=(1, 3)), numbers(0, 5)
    calls = [Call(negate, (x,), out_view="transposed") for x in inputs]
    for out in ("out_stride[0]", "n"):
        statement = f"call=rows(batch, n, x, x_stride[0], out, {out})"
        assert symptoms(write("rows.c", ROWS), calls, statement, "in-place=x") == [""] * 4


@oracle.define(
    x=Tensor("n", ["float16", "float32", "int8"]),
    offsets=Tensor("2*b+1", ["int32", "int64"]),
    bias=Tensor("c", ["float64"], optional=True),
    scale=oracle.Float(0, 9),
    mode=oracle.OneOf("up", "down"),
    flag=oracle.OneOf(False, True),
    window=oracle.OneOf([3, 4], [5]),
    returns=(Tensor("9", ["float64"]), Tensor("n")),
    compare=oracle.Exact(),
)
def describe(x, offsets, bias, scale, mode, flag, window):
    sizes = len(x), len(offsets) // 2, 0 if bias is None else len(bias), x.itemsize, offsets.itemsize
    return np.array([*sizes, scale, mode == "up", flag, window[-1]], np.float64), x


DESCRIBE = """
#include <algorithm>
#include <string>
template <typename T, typename I>
void describe(const T *x, const I *, const double *bias, std::initializer_list<long> sizes, double scale,
              const std::string &mode, bool flag, long last, double *facts, T *copy)
{
    double rest[] = {sizeof(T), sizeof(I), scale, double(mode == "up"), double(flag), double(last)};
    std::copy(rest, rest + 6, std::copy(sizes.begin(), sizes.end(), facts));
    std::copy(x, x + *sizes.begin(), copy);
    facts[2] *= bias != nullptr;
}
"""


def test_each_kind_of_name_has_its_value_and_each_dtype_its_pointer(write):
    statement = "describe(x, offsets, bias, {n, b, c}, scale, mode, flag, window[window_size - 1], out0, out1) // m"
    calls = [
        Call(describe, (numbers(4, dtype=np.float16), numbers(7, dtype=np.int32), None, 0.5, "up", True, [3, 4])),
        Call(
            describe,
            (numbers(2, dtype=np.int8), numbers(1, dtype=np.int64), numbers(6, dtype=float), 2.0, "down", False, [5]),
        ),
    ]
    assert symptoms(write("describe.cpp", DESCRIBE), calls, f"call={statement}", STRICT) == ["", ""]


@pytest.mark.parametrize("half", ["uint16_t", "_Float16"])
def test_a_float16_is_its_bits_or_the_compilers_type(write, half):
    @oracle.define(x=Tensor("n", ["float16"]), returns=Tensor("n"), compare=oracle.Exact())
    def same(x):
        return x

    source = write("same.c", f"#include <stdint.h>\nvoid f(const {half} *x, {half} *y) {{ *y = *x; }}\n")
    if subprocess.run(["cc", "-fsyntax-only", source]).returncode:
        pytest.skip(f"the compiler has no {half}")
    assert symptoms(source, [Call(same, (numbers(1, dtype=np.float16),))], "call=f(x, out)") == [""]


def test_one_of_the_twelve_has_scalars_and_gets_no_call_that_it_would_have_to_refuse(write):
    source = """
    void mul(const int *x, const int *y, int low, int high, int *out, long n)
    {
        for (long i = 0; i < n; i++) {
            int product = (int)((unsigned)x[i] * (unsigned)y[i]);
            product = product < low ? low : product;
            out[i] = high < product ? high : product;
        }
    }
    """
    declare = "dtypes=int32", "call=mul(x, y, activation_min, activation_max, out, out_size)"
    report = oracle.check(write("mul.c", source), "mul", declare=declare, seed=1, cases=60, sweeps=False)
    assert report.ok, report


@oracle.define(x=Tensor("m n", ["float32"]), total=Tensor("m n", mutated=True), returns=None, compare=oracle.Exact())
def add_to(x, total):
    total += x


ADD_TO = """
void add_to(long m, long n, const float *x, float *total, long ld)
{
    for (long i = 0; i < m; i++)
        for (long j = 0; j < n; j++)
            total[i * ld + j] += x[i * n + j];
}
"""
ADD_TO_CALL = Call(add_to, (numbers(2, 3), numbers(2, 3, strides=(5, 1))))


@pytest.mark.parametrize(
    ("statement", "symptom"),
    [
        ("add_to(m, n, x, total, total_stride[0])", ""),
        ("add_to(m - 1, n, x, total, total_stride[0])", "wrong value"),
        ("add_to(m, n, x, total, total_stride[0]); total[n] = 0", "overrun"),
    ],
)
def test_a_mutated_argument_is_compared_and_its_gaps_are_guarded(write, statement, symptom):
    assert symptoms(write("add.c", ADD_TO), [ADD_TO_CALL], f"call={statement}") == [symptom]


BLOCK = np.dtype([("scale", "<f2"), ("values", "i1", 32)])
QUANTIZE = """
typedef struct { unsigned short scale; signed char values[32]; } block;
void pack(const signed char *x, block *y, long count)
{
    for (long i = 0; i < count; i++)
        y[i / 32].scale = 0x3c00, y[i / 32].values[i % 32] = x[i];
}
"""


@oracle.define(x=Tensor("32*b", ["int8"]), returns=Tensor("34*b", ["uint8"]))
def pack(x):
    blocks = np.ones(len(x) // 32, BLOCK)
    blocks["values"] = x.reshape(-1, 32)
    return blocks.view(np.uint8)


def test_packed_blocks_are_a_tensor_of_bytes_between_the_guards(write):
    source, calls = write("pack.c", QUANTIZE), [Call(pack, (numbers(64, dtype=np.int8),))]
    statement = "call=pack(x, (block *)out, 32 * b)"
    assert symptoms(source, calls, statement, "align=2") == [""]
    assert symptoms(source, calls, f"{statement}; ((block *)out)[b].scale = 0", "align=2") == ["overrun"]


def test_a_sanitizer_in_cflags_is_preloaded():
    source = gemm("float sum = 0;", "float own[4] = {0}, sum = own[j];")
    (symptom,) = symptoms(source, [PLAIN], GEMM_CALL, "cflags=-O0 -fsanitize=address")
    assert symptom.startswith("sanitizer")


SCRATCH_CALL = "call=gemm_by_rows(m, n, k, a, b, out, (float *)scratch)"
CLEARING = "sums[j] = 0;"


def test_scratch_that_is_one_element_short_is_named():
    assert symptoms(gemm(), [PLAIN], SCRATCH_CALL, "scratch=itemsize * n") == [""]
    (execution,) = run(gemm(), [PLAIN], SCRATCH_CALL, "scratch=4*(n-1)")
    assert execution.verdict.symptom == "overrun"
    assert re.match(r"scratch: \d byte\(s\) written past the end, the farthest 4", execution.verdict.detail)


@pytest.mark.parametrize("clearing", ["if (i) sums[j] = 0;", "sums[j] *= 0;"])
def test_scratch_that_is_not_cleared_is_named(clearing):
    (execution,) = run(gemm(CLEARING, clearing), [PLAIN], SCRATCH_CALL, "scratch=4*n")
    assert execution.verdict.symptom == "wrong value"
    assert "what scratch held" in "\n".join(execution.outcome.notes)


@pytest.mark.parametrize(
    ("declare", "words"),
    [
        (["call=gemm(m, n, k, a)"], ["too few arguments", "The call of matmul is: gemm(m, n, k, a)"]),
        (["call=gem(m, n, k)"], ["gem", "include=FILE"]),
        (["call=gemm(m, n, K, a, k, b, n, out, n)"], ["K", "Its names are a, b, out, m, k, n."]),
        (["call=gemm(m, n, k, k, a, b, n, out, n)"], ["int-conversion"]),
        ([GEMM_CALL, "dtypes=float64"], ["const double"]),
        ([GEMM_CALL, "include=absent.h"], ["absent.h"]),
        ([GEMM_CALL, "cflags=-Dk=k"], ["k is both an axis of matmul and a macro"]),
        (["call=void absent(void); absent()"], ["undefined symbol: absent", "cflags="]),
        (["call=gemm(m, n, k, a, a_stride[2], b, n, out, n)"], ['no a_stride[2]: it counts the axes "m k"']),
        ([SCRATCH_CALL], ["scratch=4*n"]),
        ([SCRATCH_CALL, "scratch=4*q"], ["unknown size 'q'"]),
        ([SCRATCH_CALL, "scratch=sizeof(float)*n"], ["is no axis"]),
        ([GEMM_CALL, "cflags=-D'"], ["quotation"]),
        ([], ["--declare 'call="]),
    ],
)
def test_a_mistake_in_the_contract_is_explained(declare, words):
    kernel = oracle.define(a=Tensor("m k", ["float32", "float64"]), b=Tensor("k n"), returns=Tensor("m n"))(
        matmul.reference
    )
    dtypes = [] if "dtypes=float64" in declare else [FLOAT32]
    with pytest.raises(oracle.UsageError) as raised:
        run(gemm(), [Call(kernel, PLAIN.inputs)], *declare, *dtypes)
    assert all(word in str(raised.value) for word in words), raised.value


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("default", "reserves that name"),
        ("out", "both an argument and an output"),
        ("x_stride", "both an argument and x's stride"),
        ("f", "both an argument and a function"),
    ],
)
def test_a_name_that_c_cannot_take_is_refused_only_if_the_statement_uses_it(write, name, words):
    scope = {}
    exec(f"def same(x, {name}): return x", scope)
    kernel = oracle.define(x=Tensor("n", ["int32"]), returns=Tensor("n"), **{name: oracle.Int(0, 1)})(scope["same"])
    calls, source = [Call(kernel, (numbers(1, dtype=np.int32), 0))], write("same.c", "")
    with pytest.raises(oracle.UsageError, match=words):
        run(source, calls, f"call=f(x, {name})")
    if name != "out":
        assert symptoms(source, calls, "call=*out = *x") == [""]


@pytest.mark.parametrize("compiler", ["cc -std=c99 -pedantic", "c++ -x c++"])
def test_every_name_of_every_kernel_that_we_ship_can_be_used(compiler):
    contracts = {}
    for kernel in Options.of(define=["oracle.ops"]).kernels.values():
        statement = Statement(kernel, Contract())
        names = [*statement.offered_names(), *(f"{name}_stride[0]" for name in statement.operands)]
        contracts[kernel] = Contract(call=", ".join(f"(void){name}" for name in names))
    Path("kernel_oracle.h").write_text(abi.header(contracts))
    Path("glue.c").write_text(glue_source(contracts))
    shell(f"{compiler} -Wall -Wextra -Wconversion -Werror -fsyntax-only glue.c")


def test_a_call_needs_one_kernel_and_a_c_target(command, write):
    status, printed = command("check", gemm(), "--declare", GEMM_CALL)
    assert (status, "say which kernel `call` is for" in printed) == (2, True)
    status, printed = command("check", "reference", "-k", "mul", "--declare", GEMM_CALL)
    assert (status, "call is for a C or C++ file" in printed) == (2, True)


def test_the_paths_in_pyproject_are_relative_to_it(write, monkeypatch):
    gemm()
    write("headers/outer.h", '#include "inner.h"\n')
    write("more/inner.h", "#define GEMM gemm\n")
    table = 'call = "GEMM(m, n, k, a, k, b, n, out, n)"\ninclude = ["headers/outer.h"]\ncflags = "-Imore"\n'
    write("pyproject.toml", f'[tool.kernel-oracle.targets."gemm.c".matmul]\n{table}')
    monkeypatch.chdir("headers")
    assert symptoms("../gemm.c", [PLAIN]) == [""]


KO_MATMUL = """
#include "kernel_oracle.h"
#include "gemm.c"
int32_t ko_matmul(const ko_tensor *a, const ko_tensor *b, const ko_tensor *out)
{
    gemm(a->shape[0], b->shape[1], a->shape[1], a->data, LD(a), b->data, LD(b), out->data, LD(out));
    return KO_OK;
}
"""


def test_a_ko_function_gets_strides_only_if_it_asks_and_its_header_has_them(write, command):
    gemm()
    source, dense = write("port.c", KO_MATMUL), "-DLD(t)=t->shape[1]"
    assert symptoms(source, [PADDED], "cflags=-DLD(t)=t->strides[0]", "dense=false") == [""]
    assert symptoms(source, [PADDED], f"cflags={dense}", "dense=false") != [""]
    assert symptoms(source, [PADDED], f"cflags={dense}") == [""]

    shutil.copy(Path(__file__).parents[2] / "compat" / "d4510a2" / "examples" / "c" / "kernel_oracle.h", ".")
    shell(f"cc -shared -fPIC {dense} port.c -o old.so")
    report = oracle.check("./old.so", matmul, declare="dense=false", seed=1, cases=20, sweeps=False)
    assert (report.ok, "no case had strides" in str(report)) == (True, True), report


def test_a_ko_function_gets_its_scratch_last(write):
    gemm()
    source = KO_MATMUL.replace("*out)", "*out, const ko_tensor *scratch)").replace("    gemm(", "    // ")
    by_rows = "gemm_by_rows(a->shape[0], b->shape[1], a->shape[1], a->data, b->data, out->data, scratch->data);"
    write("port.c", source.replace("return KO_OK", f"{by_rows} return scratch->size == 20 ? KO_OK : 7"))
    assert symptoms("port.c", [PLAIN], "scratch=4*n") == [""]


def test_the_ko_functions_of_an_archive_are_found(command):
    assert command("init", "c")[0] == 0
    shell("cc -c -fPIC my_kernels.c")
    shell("ar rc libmine.a my_kernels.o")
    assert oracle.check("libmine.a", declare="dtypes=int32", seed=1, cases=20, sweeps=False).ok


@pytest.fixture(params=[("cc", ""), ("aarch64-linux-gnu-gcc -static", "qemu-aarch64")], ids=["native", "emulated"])
def board(request, command, write):
    """Builds a program from `init serve`, which is given this contract, and returns its TARGET."""
    compiler, emulator = request.param
    if not all(map(shutil.which, [compiler.split()[0], *emulator.split()])):
        pytest.skip(f"it needs {compiler} and {emulator}")

    def build(source, kernel, *declare):
        for name in ("ko_serve.c", "kernel_oracle.h"):
            Path(name).unlink(missing_ok=True)
        write("ops.py", f"from {__name__} import {kernel}")
        words = [word for each in (*declare, f"include={source}") for word in ("--declare", each)]
        assert command("init", "serve", "--define", "ops.py", "-k", kernel, *words)[0] == 0
        shell(f"{compiler} -std=c99 -pedantic -Wall -Wextra -Wshadow -Werror -Wno-unused-parameter ko_serve.c -o port")
        return f"exec:{emulator} ./port"

    return build


def test_a_board_gets_the_strides_of_the_contract_that_it_was_built_with(board):
    assert symptoms(board(gemm(), "matmul", GEMM_CALL), [PLAIN, PADDED], GEMM_CALL) == ["", ""]
    target = board(gemm("i * lda", "i * k"), "matmul", GEMM_CALL)
    assert symptoms(target, [PLAIN, PADDED]) == ["", "wrong value"]
    with pytest.raises(oracle.UsageError, match="not built with this `call`"):
        run(target, [PLAIN], "call=gemm(m, n, k, a, k, b, n, out, n)")


def test_a_board_gets_scratch_and_mutates_an_argument(board, write):
    target = board(gemm(), "matmul", SCRATCH_CALL, "scratch=4*n")
    assert symptoms(target, [PLAIN]) == [""]
    assert run(target, [PLAIN], "scratch=4*n-4")[0].verdict.detail.startswith("scratch: ")
    (execution,) = run(board(gemm(CLEARING, "sums[j] *= 0;"), "matmul", SCRATCH_CALL, "scratch=4*n"), [PLAIN])
    assert "what scratch held" in "\n".join(execution.outcome.notes)
    target = board(write("add.c", ADD_TO), "add_to", "call=add_to(m, n, x, total, total_stride[0])")
    assert symptoms(target, [ADD_TO_CALL]) == [""]


def test_an_export_runs_the_call_with_its_scratch(command, write):
    write("ops.py", MATMUL)
    gemm()
    contract = [word for each in (SCRATCH_CALL, "scratch=4*n", "include=gemm.c") for word in ("--declare", each)]
    assert command("export", "out", "--format", "c", "--define", "ops.py", "-k", "matmul", *contract)[0] == 0
    shell("cc -std=c99 -pedantic -Wall -Wextra -Werror -c out/ko_main.c out/ko_runner.c out/ko_vectors.c")
    for clearing, status in ((CLEARING, 0), ("", 1), ("sums[j] = sums[n] = 0;", 1)):
        gemm(CLEARING, clearing or ";")
        shell("cc -I. ko_main.o ko_runner.o ko_vectors.o out/ko_calls.c -o run")
        assert subprocess.run(["./run"], capture_output=True).returncode == status
