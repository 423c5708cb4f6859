"""The argument checks of `_utils.validation`."""

from baserate._utils.validation import Floats, check_choice, check_counts, check_open_share

__all__ = ["Floats", "check_choice", "check_counts", "check_open_share"]
