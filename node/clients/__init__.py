"""One client for each outside thing. Only these know its protocol."""
