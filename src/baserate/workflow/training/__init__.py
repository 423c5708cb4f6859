"""The stages of `fit`, from a table's columns to a validated model."""
