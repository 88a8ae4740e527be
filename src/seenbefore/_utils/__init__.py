"""What every layer shares: errors, limits, checks, safe files and compiling."""
