"""Users' files and objects. Each reader gives the keyword arguments of `from_arrays`."""
