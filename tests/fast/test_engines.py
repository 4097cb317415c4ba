"""Which engine runs, what it imports, and the disk cache. Each test starts a new interpreter."""

import pytest

WITHOUT_NUMBA = "import sys; sys.modules['numba'] = None\n"
LARGE_CALL = "import numpy as np, fast; x = np.arange(1 << 18); assert (fast.bitwise_not(x) == ~x).all()\n"


def test_one_off_small_calls_load_nothing_heavy(run_python):
    run_python("""
        import sys
        import numpy as np
        import fast

        x = np.ones((30, 30), np.float32)
        fast.mul(x, x), fast.crop(x, [2, 2], [1, 1]), fast.affine_channel(x, x[0], x[0]), fast.bitwise_not(x > 0)
        assert not {"numba", "llvmlite", "hypothesis", "reference", "oracle"} & set(sys.modules)
        """)


@pytest.mark.parametrize(
    "script", [LARGE_CALL, "import fast; [fast.bitwise_not(1) for _ in range(32)]\n"], ids=["large", "many"]
)
def test_one_large_call_or_many_small_ones_bring_numba_in(script, run_python):
    pytest.importorskip("numba")
    run_python(script + "import sys; assert 'numba' in sys.modules")


def test_forcing_numpy_never_loads_numba(run_python):
    run_python(LARGE_CALL + "import sys; assert 'numba' not in sys.modules", FAST_ENGINE="numpy")


def test_numpy_serves_when_numba_cannot(run_python):
    assert not run_python(WITHOUT_NUMBA + LARGE_CALL).stderr
    assert not run_python(LARGE_CALL, NUMBA_DISABLE_JIT="1").stderr


def test_forcing_a_missing_numba_is_an_error(run_python):
    error = run_python(WITHOUT_NUMBA + "import fast; fast.bitwise_not(1)", status=1, FAST_ENGINE="numba").stderr
    assert "ImportError: FAST_ENGINE is 'numba', but Numba cannot be imported" in error


@pytest.mark.parametrize(("name", "value"), [("FAST_ENGINE", "jit"), ("FAST_THREADS", "0"), ("FAST_THREADS", "two")])
def test_a_bad_variable_is_an_error(name, value, run_python):
    assert (
        f"ValueError: {name} is {value!r}, but must be" in run_python("import fast", status=1, **{name: value}).stderr
    )


def test_the_cache_is_written_then_used_and_may_be_damaged(tmp_path, run_python):
    pytest.importorskip("numba")
    settings = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DEBUG_CACHE": "1"}
    first, second = (run_python(LARGE_CALL, **settings).stdout for _ in range(2))
    assert first.count("data saved") == second.count("data loaded") > 0
    assert "data saved" not in second
    (loop,) = tmp_path.rglob("*not_int64*.nbc")
    loop.write_bytes(loop.read_bytes()[:100])
    assert not run_python(LARGE_CALL, **settings).stderr


def test_no_cache_folder_only_costs_time(run_python):
    pytest.importorskip("numba")
    # Permissions do not stop root, so make Numba's test of each folder fail as it does on a read-only disk.
    read_only = (
        "import numba, tempfile\n"
        "def refuse(*args, **kwargs): raise OSError(30, 'Read-only file system')\n"
        "tempfile.TemporaryFile = refuse\n"
    )
    done = run_python(read_only + LARGE_CALL, FAST_ENGINE="numba", NUMBA_DEBUG_CACHE="1")
    assert (done.stdout, done.stderr) == ("", "")
