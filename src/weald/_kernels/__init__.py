"""The counting kernel, and the vectors that it is built from. It knows nothing of forests."""
