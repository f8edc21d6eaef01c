"""Questions that take a request and change nothing. The command line and the console share them."""
