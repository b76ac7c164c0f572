"""The tables of everything that has a name: models, parts, transforms, metrics, measures and data sources.

An entry points to its code as "module:name", so the tables need only the standard library, and a mistake
in a name is caught at once.
"""
