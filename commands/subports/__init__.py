"""Adding, removing and recovering a trunk's subports, in batches that fit the RPC timeout."""
