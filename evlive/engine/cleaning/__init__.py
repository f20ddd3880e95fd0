"""Removes from frames and events what the lamp and the chip added to the scene."""
