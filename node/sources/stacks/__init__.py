"""What the threads of Python daemons wait on."""
