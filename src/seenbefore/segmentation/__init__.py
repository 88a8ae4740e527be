"""Regimes for a whole recording: the filter's scales propose them, and a second pass refits and chooses."""

from seenbefore.segmentation.segmentation import Segmentation, segment

__all__ = ["Segmentation", "segment"]
