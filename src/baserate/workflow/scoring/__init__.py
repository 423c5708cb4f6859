"""The stages of `score`, from a table's columns to its queue."""
