"""Over-sampling followed by cleaning."""

from baserate.sampling import SMOTEENN, SMOTETomek

__all__ = ["SMOTEENN", "SMOTETomek"]
