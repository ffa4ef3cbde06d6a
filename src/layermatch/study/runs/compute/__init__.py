"""The long steps. They return arrays and tables, and draw nothing."""
