"""Trains the network that draws frames between frames."""
