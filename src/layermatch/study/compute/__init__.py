"""The long steps of each analysis. They return arrays and tables, and draw nothing."""
