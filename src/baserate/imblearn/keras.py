"""Balanced batches for Keras, which is not imported."""

from baserate.imblearn.tensorflow import balanced_batch_generator

__all__ = ["balanced_batch_generator"]
