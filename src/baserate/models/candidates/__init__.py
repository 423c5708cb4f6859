"""A learner with remedies, by name: what `compare` tries and `fit --remedy` ships."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
