"""Turns packets into pictures. It owns no thread, and opens no recording or camera."""
