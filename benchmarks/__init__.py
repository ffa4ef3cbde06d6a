"""Speed, memory and calibration. docs/performance.md has the commands and their results."""
