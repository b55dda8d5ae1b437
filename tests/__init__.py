"""A regular package, so that it is found before the stray `tests` that vocaltractlab-cython installs."""
