"""Everything that knows one particular world."""
