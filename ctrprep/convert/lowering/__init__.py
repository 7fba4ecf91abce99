"""How each TensorFlow op is written in Paddle. Importing this package registers every family of ops."""

import pkgutil
from importlib import import_module

for _family in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_family.name}")
