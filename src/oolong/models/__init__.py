"""Loading, vocabulary surgery and the fast forward pass: all that knows about architectures."""
