"""Tables and documents that people write."""
