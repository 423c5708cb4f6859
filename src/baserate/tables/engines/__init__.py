"""Polars and Spark behind one set of operations."""
