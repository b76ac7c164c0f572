"""`make speed`: time us beside PyG on one core. Exits with 1 if a goal is missed or could not be measured."""

import sys

from bench.errors import InputError
from tests.speed import goals
from tests.speed.field import field
from tests.speed.reading import reading
from tests.speed.release import measuring, release, start
from tests.speed.users import users

SECTIONS = goals.SECTIONS | {
    section.__name__: section for section in (users, field, start, release, measuring, reading)
}

if __name__ == "__main__":
    verdicts = []
    for name in sys.argv[1:] or SECTIONS:
        print(f"\n{name}: {SECTIONS[name].__doc__}", flush=True)
        try:
            for goal, measured, bound, met in SECTIONS[name]():
                verdicts.append(met)
                print(f"{'met' if met else 'MISSED':6} {goal}: {measured:.2f} (goal {bound})")
        except InputError as error:  # a data set that cannot be downloaded
            verdicts.append(False)
            print(f"NOT MEASURED: {error}")
    sys.exit(not all(verdicts))
