"""Reading and writing tables. The readers are imported on first use, since model files need no pandas."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
