"""Articulatory speech stimuli, listening tests and their reports.

Each name is imported on first use, so `import babblelab` loads neither torch nor pandas. `__init__.pyi` lists
the names, for the loader and for type checkers alike.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
