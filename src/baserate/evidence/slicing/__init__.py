"""Rates, precision and recall by slice, each with a verdict."""
