"""The error and the warning that baserate raises on purpose."""


class InputError(ValueError):
    """The data or the options cannot be used. The message names the cause and the way out."""


class BaserateWarning(UserWarning):
    """The result is right, and was reached in a way that the caller may not expect."""
