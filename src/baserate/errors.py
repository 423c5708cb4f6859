"""The error and the warning that baserate raises on purpose."""

INTERRUPTED = 130
"""The exit status after Ctrl-C."""


class InputError(ValueError):
    """The data or the options cannot be used. The message names the cause and the way out."""


class BaserateWarning(UserWarning):
    """The result is right, and was reached in a way that the caller may not expect."""
