"""The panels beside the pictures."""
