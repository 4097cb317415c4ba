"""The stopwatch, against a clock that only the calls advance."""

import itertools

import pytest

from oracle.bench import clock


@pytest.fixture
def taking(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(clock, "perf_counter", lambda: now[0])

    def make(*durations):
        """A stopwatch on calls that take these times, and then the last one for ever."""
        remaining = itertools.chain(durations, itertools.repeat(durations[-1]))

        def call():
            now[0] += next(remaining)

        return clock.Stopwatch(call)

    return make


@pytest.mark.parametrize("seconds", [1e-6, 3e-4, 0.01, 0.5])
def test_a_turn_gives_the_time_of_one_call(taking, seconds):
    assert taking(seconds).turn() == pytest.approx(seconds)


def test_the_warm_up_and_an_outlier_do_not_count(taking):
    assert taking(0.01, 1e-4, 1e-3, 1e-4).turn() == pytest.approx(1e-4)


def test_an_unsettled_turn_starts_again(taking):
    watch = taking(0.03, 0.2, 0.2, 0.031)
    assert [watch.turn(), watch.turn()] == pytest.approx([0.03, 0.031])


def test_a_lasting_slowdown_is_reported(taking):
    watch = taking(0.03, 0.2)
    assert [watch.turn(), watch.turn()] == pytest.approx([0.03, 0.2])


def test_the_fastest_idiom_wins(taking):
    assert clock.fastest({"slow": taking(2e-4), "fast": taking(1e-4), "slowest": taking(1.0)}) == "fast"
