"""Dependency trees for raw text."""
