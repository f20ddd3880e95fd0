"""Trains, adapts, evaluates and packages evlive's networks."""
