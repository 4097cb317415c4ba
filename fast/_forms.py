"""The forms of call that compiled code can check by itself. A kernel names its form when it tries the shortcut."""

CHECKED = 0
"""Python has checked the call: the operands are arrays that broadcast to `out`, which is safe to write."""
BROADCAST = 1
BROADCAST_4D = 2
EQUAL_SHAPES = 3
BY_SCALAR = 4
CHANNEL_FIRST = 5
CHANNEL_LAST = 6
WINDOW = 7
DIAGONAL = 8
