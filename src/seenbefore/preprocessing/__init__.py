"""What is done to rows before they are tracked: a grid, rates and pivoting."""
