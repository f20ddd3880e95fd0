"""The engine's second half: each method turns windows into enlarged images in its own way."""
