"""The plain parts that predictors are made of. They hold arrays, and need no training library."""

# Importing a part's class registers its kind, so that it can be restored.
from baserate.models.inference import network, transforms, trees

__all__ = ["network", "transforms", "trees"]
