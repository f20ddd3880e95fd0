"""Writes super-resolved frames to PNG folders, videos and .aedat4 files."""
