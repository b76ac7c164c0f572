"""Plan what is missing, fan it out over workers, and save each run as it ends.

Importing this package is free, so that `options` can refuse a mistake before anything heavy loads.
"""
