"""The plain parts that predictors are made of. They hold arrays, and need no training library."""

# Importing a part's class registers its kind, so that it can be restored.
from baserate.models.members import network, steps, trees  # noqa: F401
