"""Corrects a network's result so that it agrees with the frames before and after it."""
