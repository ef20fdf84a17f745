"""What surrounds any long piece of work: resources, progress, checkpoints, the log and output files."""
