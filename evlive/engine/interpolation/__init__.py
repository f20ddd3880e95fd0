"""Frames between frames: two upscaled frames, moved to an instant by what the events saw."""
