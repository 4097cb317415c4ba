"""The results as an SVG dot plot: a target's speed over the fastest peer's, for every row."""

import math
from html import escape

from oracle.bench.results import Results
from oracle.bench.rows import SIZES

_WIDTH, _LEFT, _RIGHT, _TOP, _LINE = 900, 330, 870, 88, 20
# Okabe and Ito's colours, which colour-blind readers can tell apart. Larger sizes also get larger dots.
_COLOURS = dict(zip(SIZES, ("#999999", "#e69f00", "#009e73", "#0072b2"), strict=True))


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(text)}</text>'


def _dot(x: float, y: float, size: str, title: str) -> str:
    radius = 3 + list(SIZES).index(size)
    return (
        f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" fill="{_COLOURS[size]}" fill-opacity="0.85">'
        f"<title>{escape(title)}</title></circle>"
    )


def render(results: Results) -> str:
    """The chart of the first target, allocating its result."""
    target = results.targets[0]
    points = [
        (row, timing.speedup)
        for row in results.rows
        if (timing := row.timings["allocate"].get(target)) and timing.speedup
    ]
    lines = list(dict.fromkeys((row.kernel, row.variant) for row, _ in points))
    exponents = [math.log2(speedup) for _, speedup in points]
    low, high = math.floor(min([-1, *exponents])), math.ceil(max([1, *exponents]))
    bottom = _TOP + _LINE * len(lines)

    def x_of(exponent: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * (exponent - low) / (high - low)

    def y_of(line: int) -> float:
        return _TOP + _LINE * (line + 0.5)

    title = f"Speed of {target} over the fastest peer of each row, allocating the result"
    parts = [
        f"<title>{escape(title)}</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        _text(16, 26, title, 'font-size="16" font-weight="bold"'),
        _text(16, 46, f"Peers: {', '.join(results.peers) or 'none'}. {results.machine}", 'fill="#555"'),
    ]
    for i, size in enumerate(SIZES):
        parts += [_dot(_LEFT + 6 + 80 * i, 70, size, size), _text(_LEFT + 18 + 80 * i, 74, size)]
    for i, line in enumerate(lines):
        if i % 2 == 0:
            parts.append(f'<rect x="8" y="{_TOP + _LINE * i}" width="{_WIDTH - 16}" height="{_LINE}" fill="#f4f4f4"/>')
        parts += [_text(16, y_of(i) + 4, line[0]), _text(150, y_of(i) + 4, line[1], 'fill="#555"')]
    for exponent in range(low, high + 1):
        x, colour = x_of(exponent), "#ddd" if exponent else "#333"
        parts.append(f'<path d="M{x:.1f} {_TOP}V{bottom}" stroke="{colour}"/>')
        parts.append(_text(x, bottom + 18, f"{2.0**exponent:g}x", 'text-anchor="middle"'))
    for row, speedup in reversed(points):  # Small dots last, so that large ones do not hide them.
        y = y_of(lines.index((row.kernel, row.variant)))
        note = f"{row.label}: {speedup:.2f}x {row.fastest_peer['allocate']}"
        parts.append(_dot(x_of(math.log2(speedup)), y, row.size, note))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {bottom + 32}" width="{_WIDTH}" role="img" '
        'font-family="sans-serif" font-size="12">\n' + "\n".join(parts) + "\n</svg>\n"
    )
