"""A passive capture of this node's own plaintext AMQP connections."""
