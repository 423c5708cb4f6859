"""The base of an over-sampler of your own."""

from baserate.imblearn.base import BaseOverSampler

__all__ = ["BaseOverSampler"]
