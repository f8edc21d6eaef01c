"""All that the console and the command line need of one node."""
