"""The published study's scores and claims."""
