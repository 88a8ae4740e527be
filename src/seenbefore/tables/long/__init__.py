"""Long tables, which hold several series in one column: turning them wide, and refusing to blend them."""
