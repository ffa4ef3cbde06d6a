"""The few types that every other package passes around."""
