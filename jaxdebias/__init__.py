"""Machine translation in JAX, with a beam search that you can afford to widen.

The names in `__init__.pyi` are the public interface. They load on first use, so that rescoring
never imports the model, and `jaxdebias --help` not even JAX.
"""

import lazy_loader

__version__ = "0.4.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
