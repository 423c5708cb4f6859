"""The boundary: files and frames in and out, column roles and the positive class."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
