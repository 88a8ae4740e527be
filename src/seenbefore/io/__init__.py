"""What callers pass as rows: arrays, dicts and frames, with their columns, keys and times."""
