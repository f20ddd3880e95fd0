"""The engine's second half: each painter turns windows into enlarged images in its own way."""
