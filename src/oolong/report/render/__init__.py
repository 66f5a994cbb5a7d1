"""The blocks of a report, and how they are drawn and formatted."""
