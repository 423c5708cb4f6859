"""Samplers for a table that stays on its engine. The smaller classes are sent to every batch."""

from baserate.tables import role

PARTNER, STEP = role.PREFIX + "partner", role.PREFIX + "step"
"""The columns that trace a new row."""
KEPT = role.PREFIX + "kept"
"""Boolean: whether an input row stays."""
