"""Several runs in one `accelerate launch`, which is slow to start. Usage: launched.py JOBS"""

import sys

from tests.helpers import read_json, run

for script, folder, settings in read_json(sys.argv[1]):
    run(script, folder, **settings)
