"""What callers pass as rows: arrays, dicts and frames, with their keys and times."""
