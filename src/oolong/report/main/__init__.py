"""The main table and the main figure: a study's results in the space of a paper's page."""
