"""From results to figures, and from figures to one HTML page."""
