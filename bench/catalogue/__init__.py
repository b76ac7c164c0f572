"""Names and what they accept. Only the standard library, so that mistakes are caught at once."""
