"""Running text: its words and their offsets, samples of it, and a grammar that generates it."""
