"""Recordings: one reader for each format, behind one `Recording`."""
