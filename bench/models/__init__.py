"""The models, each written once over `bench.ops`. `building.build` makes one by name."""
