"""The formats that are lines of text: BED, FASTA, FASTQ and GFF."""
