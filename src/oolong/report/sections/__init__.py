"""The parts of the report, each made from the same panels."""
