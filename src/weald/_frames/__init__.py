"""Any table, as typed Arrow columns."""
