"""How much a certificate may leave unclaimed on a real network. Nothing here certifies."""
