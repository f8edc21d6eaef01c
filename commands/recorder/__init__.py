"""The flight recorder: the last day of recordings, in a store that never grows past its limit."""
