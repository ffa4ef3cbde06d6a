"""Analyses on plain arrays. Nothing here knows of games, files or training."""
