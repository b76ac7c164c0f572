"""The models, each written once over `bench.ops`. `building.build` makes one by name.

Importing this package imports no torch, so that `plugins` can be used while planning.
"""
