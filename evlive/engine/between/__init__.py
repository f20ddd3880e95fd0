"""Frames between frames: two painted frames, moved to an instant by what the events saw."""
