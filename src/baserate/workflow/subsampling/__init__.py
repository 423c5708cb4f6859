"""Samples of a large table that keep every positive."""
