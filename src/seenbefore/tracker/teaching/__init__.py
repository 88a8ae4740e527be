"""Regimes from labelled examples, and one memory as the start of others. Both edit the durable tier."""
