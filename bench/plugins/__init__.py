"""Users' own code: loading and hashing it, adapting it to our networks, and checking it before a sweep."""
