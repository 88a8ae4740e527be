"""What the tracker reports: events, visits and explanations."""

from seenbefore.events.events import Event, Move, Segment, _Detail

__all__ = ["Event", "Move", "Segment", "_Detail"]  # Pickles name them here.
