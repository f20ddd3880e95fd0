"""Runs a model's step on a device."""
