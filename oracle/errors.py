"""The exceptions that cross the oracle's surface."""


class Unsupported(Exception):
    """Raised by a target for a case that it does not implement. Counted, and neither a pass nor a rejection."""


class UsageError(ValueError):
    """The run cannot start or go on: a bad target, option, case file or configuration."""
