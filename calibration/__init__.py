"""Measures a camera's lens and sensor."""
