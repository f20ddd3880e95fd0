"""The Python API: the names that `evlive` offers, and the checks on what callers give them."""
