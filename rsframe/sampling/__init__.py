"""Backends, votes and the smoothed classifier. Nothing here knows a formula for a radius."""
