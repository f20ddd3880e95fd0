"""Recordings that are tables of numbers and a stack of images: text, NumPy and HDF5."""
