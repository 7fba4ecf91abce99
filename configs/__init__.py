"""Example jobs, schemas and monitors."""
