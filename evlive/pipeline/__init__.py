"""Joins the stages: a plain iterator for export and the API, and threads for live use."""
