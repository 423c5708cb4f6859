"""From typed columns to what a learner sees, and the checks on those columns."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
