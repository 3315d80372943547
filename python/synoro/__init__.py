"""Fast, exact classical supervised learning on tables."""

import lazy_loader

# The names are listed in __init__.pyi. Each is imported on first use, so that `synoro --help` need not wait for them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
