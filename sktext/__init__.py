"""Classical text representation and similarity as scikit-learn estimators."""

import lazy_loader

__version__ = "0.2.0"

# The public names are listed in __init__.pyi, and imported when first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
