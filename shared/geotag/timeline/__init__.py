"""Positions from time: from shots and tracks that lie near a photo in time."""
