"""Trains the network of `--hdr`."""
