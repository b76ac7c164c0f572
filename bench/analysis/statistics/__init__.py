"""Choices by validation, and means with their intervals."""
