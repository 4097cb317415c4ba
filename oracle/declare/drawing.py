"""Has Hypothesis draw with its choices read from bytes.

The bytes alone then decide what is drawn: whatever the settings profile, whichever modules are imported, and also
inside a user's own `@given` test.
"""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar

import hypothesis
import numpy as np
from hypothesis import strategies as st

from oracle.declare.parameters import Drawn
from oracle.model.arguments import Rng
from oracle.model.errors import UsageError
from oracle.model.tensor import Tensor

T = TypeVar("T")

CHOICE_BYTES = 8192
"""As many as Hypothesis uses for one example."""
_ATTEMPTS = 60
_SEARCHED_BYTES = 24


class DrewNothing(UsageError):
    """A strategy rejects every choice that it is given, or needs too many."""


class _Runner(threading.local):
    """One `@given` test serves every draw of a thread, since a new one is slow to make."""

    def __init__(self) -> None:
        self.functions: list[Callable[[st.DrawFn], Any]] = []
        self.result: Any = None

    @cached_property
    def run(self) -> Callable[[bytes], bytes | None]:
        @st.composite
        def latest_function(draw: st.DrawFn) -> None:
            self.result = self.functions[-1](draw)

        # Hypothesis refuses `given` inside a user's own `@given` test, of which another thread knows nothing.
        with ThreadPoolExecutor() as pool:
            given = pool.submit(hypothesis.given, latest_function()).result()

        @hypothesis.settings(database=None, deadline=None, verbosity=hypothesis.Verbosity.quiet)
        @given
        def test(_: None) -> None:
            pass

        return test.hypothesis.fuzz_one_input  # type: ignore[attr-defined, no-any-return]


_runner = _Runner()


def from_bytes(function: Callable[[st.DrawFn], T], choices: bytes) -> tuple[T, bytes] | None:
    """The result of `function(draw)`, and the bytes that it used; or None if a strategy rejects them."""
    _runner.functions.append(function)
    try:
        used = _runner.run(choices)
        return None if used is None else (_runner.result, used)
    finally:
        _runner.functions.pop()
        _runner.result = None


def seeded(function: Callable[[st.DrawFn], T], rng: Rng, owner: str, *, edges: bool = False) -> T:
    """The result of `function(draw)` on random bytes. With `edges`, the ends of each range come up more often."""
    for _ in range(_ATTEMPTS):
        if drawn := from_bytes(function, _edge_bytes(rng) if edges else rng.bytes(CHOICE_BYTES)):
            return drawn[0]
    raise DrewNothing(f"the strategy of {owner} drew nothing; does it filter too much?")


def _edge_bytes(rng: Rng) -> bytes:
    """Half of the time, random bytes with runs of zeros and of ones in them."""
    choices = np.frombuffer(rng.bytes(CHOICE_BYTES), np.uint8)
    if rng.random() < 0.5:
        return choices.tobytes()
    runs = np.roll(choices[: CHOICE_BYTES // 8][::-1].repeat(8), rng.integers(8))
    return np.where(runs < 60, 0, np.where(runs < 80, 255, choices)).astype(np.uint8).tobytes()


@contextmanager
def blaming(owner: str) -> Iterator[None]:
    """Turns an exception from a user's strategy into a message that names it."""
    try:
        yield
    except (UsageError, hypothesis.errors.UnsatisfiedAssumption):
        raise
    except Exception as error:
        raise UsageError(f"the strategy of {owner} failed with {error!r}") from error


def draw_argument(draw: st.DrawFn, name: str, drawn: Drawn, known: Mapping[str, Any]) -> Any:
    """`known` has the sizes, the earlier arguments and `dtype`."""
    needed = {each: known[each].values if isinstance(known[each], Tensor) else known[each] for each in drawn.needs}
    with blaming(name):
        strategy = drawn.function(**needed)
        if not isinstance(strategy, st.SearchStrategy):
            raise UsageError(f"the function of {name} must return a Hypothesis strategy, not {strategy!r:.80}")
        return draw(strategy)


def drawn_value(name: str, drawn: Drawn, known: Mapping[str, Any], seed: int) -> Any:
    """The seed 0 gives the strategy's simplest value, if zeros can draw that."""

    def function(draw: st.DrawFn) -> Any:
        return draw_argument(draw, name, drawn, known)

    simplest = None if seed else from_bytes(function, bytes(CHOICE_BYTES))
    return simplest[0] if simplest else seeded(function, np.random.default_rng(seed), name, edges=True)


def sample(strategy: st.SearchStrategy[T], count: int, owner: str) -> list[T]:
    """The strategy's simplest value, its least and greatest if they are numbers, and `count` others."""

    def function(draw: st.DrawFn) -> T:
        with blaming(owner):
            return draw(strategy)

    rng, simplest = np.random.default_rng(0), from_bytes(function, bytes(CHOICE_BYTES))
    values = [seeded(function, rng, owner, edges=True) for _ in range(count)]
    ends = extremes(function, lambda value: value) if isinstance(values[0], int | float) else []
    return [*(simplest[:1] if simplest else ()), *ends, *values]


def extremes(function: Callable[[st.DrawFn], T], number: Callable[[T], Any]) -> list[T]:
    """The results in which `number` is least and greatest, found by setting the last choices bit by bit."""
    found = []
    for sign in (-1, 1):
        best = from_bytes(function, bytes(CHOICE_BYTES))
        end = len(best[1]) if best else 0
        for bit in range(8 * max(end - _SEARCHED_BYTES, 0), 8 * end):
            assert best
            choices = bytearray(best[1] + bytes(CHOICE_BYTES))
            choices[bit // 8] ^= 0x80 >> bit % 8
            if (other := from_bytes(function, bytes(choices))) and sign * number(other[0]) > sign * number(best[0]):
                best = other
        found += [best[0]] if best else []
    return found
