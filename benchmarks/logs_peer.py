"""d3rlpy's side of benchmarks/logs.py. It pins an old Gymnasium, so it runs in an environment of its own.

python benchmarks/logs_peer.py ROWS.npz POLICY.pt UPDATES    prints the CPU seconds of learning
"""

import sys
from time import process_time

import d3rlpy
import numpy as np
import torch

torch.set_num_threads(1)
rows, updates = dict(np.load(sys.argv[1])), int(sys.argv[3])
d3rlpy.seed(0)
start, scaler = process_time(), d3rlpy.preprocessing.StandardObservationScaler()
if rows["actions"].dtype.kind == "i":
    config = d3rlpy.algos.DiscreteCQLConfig(
        observation_scaler=scaler, learning_rate=5e-4, batch_size=256, target_update_interval=200
    )
else:
    config = d3rlpy.algos.TD3PlusBCConfig(
        observation_scaler=scaler, action_scaler=d3rlpy.preprocessing.MinMaxActionScaler()
    )
learner, quiet = config.create(), d3rlpy.logging.NoopAdapterFactory()
learner.fit(d3rlpy.dataset.MDPDataset(**rows), updates, updates, logger_adapter=quiet, show_progress=False)
seconds = process_time() - start
learner.save_policy(sys.argv[2])
print(seconds)
