"""From a text file to its cells: where the table starts, and how Polars can read it."""
