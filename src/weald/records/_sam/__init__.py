"""SAM, BAM and CRAM as `Read` records."""
