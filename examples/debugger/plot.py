"""Usage: plot.py S3_URI PICTURE. It needs smdebug and matplotlib, in an environment of their own."""

import sys

import matplotlib.pyplot as plt
from smdebug import modes
from smdebug.trials import create_trial

loss = create_trial(sys.argv[1]).tensor("loss")
steps = loss.steps(mode=modes.TRAIN)
plt.plot(steps, [loss.value(step, mode=modes.TRAIN) for step in steps])
plt.savefig(sys.argv[2])
print("drew", len(steps), "losses up to step", steps[-1])
