"""Files and hub data sets to examples."""
