"""The bases of an under-sampler or a cleaner of your own."""

from baserate.imblearn.base import BaseCleaningSampler, BaseUnderSampler

__all__ = ["BaseCleaningSampler", "BaseUnderSampler"]
