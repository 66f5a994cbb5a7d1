"""Running a network fast, on a CPU or a GPU. Start with `forward`."""
