"""TFRecord files of any type of record."""
