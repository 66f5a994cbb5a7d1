"""One loop for every objective, with its batching and checkpoints."""
