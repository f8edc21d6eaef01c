"""Builds dist/neutop. Nothing here is installed with the package."""
