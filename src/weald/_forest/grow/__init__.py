"""Growing trees level by level, as an IMRU job."""
