"""What the stages agree on about tables, and the way from a table to a kernel's arrays."""
