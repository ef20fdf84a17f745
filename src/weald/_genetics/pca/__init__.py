"""Principal components, as an IMRU job."""
