"""What a network's layers represent, and how far they match networks, behaviour and the brain."""

__version__ = "0.1.0"
