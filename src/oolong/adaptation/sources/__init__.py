"""The sources of knowledge about a language. The pipeline finds every module here, and reads its list `SOURCES`."""
