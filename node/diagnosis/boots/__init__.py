"""Boots: joining the evidence into a timeline, and saying where the time went."""
