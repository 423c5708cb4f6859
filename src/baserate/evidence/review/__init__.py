"""Selective review, and the estimates that allow for it."""
