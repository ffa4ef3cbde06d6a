"""Learners, and resuming them."""
