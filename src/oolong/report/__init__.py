"""Stored records to statistics, tables, figures and a page. Loads no model."""
