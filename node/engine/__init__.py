"""Holds one node's facts, and keeps tables of them current."""
