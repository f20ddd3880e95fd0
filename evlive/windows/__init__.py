"""Buffers events, and cuts the window of them that belongs to each frame."""
