"""What the public calls return, and how it prints."""
