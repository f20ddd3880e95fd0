"""Turns a window into a network's inputs. Training and inference share this code."""
