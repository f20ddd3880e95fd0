"""Dialogs. Each opens without blocking, so that the pictures go on behind it."""
