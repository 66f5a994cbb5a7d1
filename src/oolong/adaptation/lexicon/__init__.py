"""What an adapted model knows of words: looking them up, correcting them, and choosing sentences to translate."""
