"""Suite files: reading, validating and describing them."""
