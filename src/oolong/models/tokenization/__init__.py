"""Loading and training tokenizers, and turning text into token ids."""
