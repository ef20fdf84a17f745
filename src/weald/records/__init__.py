"""Readers and writers for genomics files and their TFRecord form."""
