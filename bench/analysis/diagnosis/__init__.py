"""Why a model scores what it does at one depth. docs/diagnosis.md explains the rules.

Each run is judged alone, from its training and validation scores and its own layers. The seeds then vote.
That is a signature, which gives way to the controls where they are on file.
"""

from bench.analysis.diagnosis.experiment import by_controls
from bench.analysis.diagnosis.fit import fits
from bench.analysis.diagnosis.rules import last_hidden
from bench.analysis.diagnosis.vote import diagnose

__all__ = ["by_controls", "diagnose", "fits", "last_hidden"]
