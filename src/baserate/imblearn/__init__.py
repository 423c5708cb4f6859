"""imbalanced-learn's modules under their own names: replace `imblearn` by `baserate.imblearn`."""

import lazy_loader

from baserate import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
