"""The horseshoe by nutpie, for an environment of its own: python nutpie_peer.py FILE.npz WARMUP DRAWS

It reads a, x and rows from the file, and replaces it with the CPU time after warming up and the rows' log odds.
"""

import sys
import time

import numpy as np
import nutpie
import pymc as pm
from pytensor import sparse as symbolic
from scipy import sparse

path, warmup, draws = sys.argv[1], *map(int, sys.argv[2:])
a, x, rows = (np.load(path)[name] for name in ("a", "x", "rows"))
with pm.Model() as model:
    k = x.shape[1]
    beta = pm.HalfCauchy("tau", 1) * pm.HalfCauchy("local", 1, shape=k) * pm.Normal("z", shape=k)
    is_sparse = np.mean(x != 0) < 0.15
    product = (
        symbolic.structured_dot(symbolic.as_sparse_variable(sparse.csr_matrix(x)), beta[:, None])[:, 0]
        if is_sparse
        else x @ beta
    )
    eta = pm.Normal("intercept", 0, 10) + product - x.mean(axis=0) @ beta
    pm.Deterministic("eta", eta[rows])
    pm.Bernoulli("a", logit_p=eta, observed=a)
compiled = nutpie.compile_pymc_model(model)
start = time.process_time()
trace = nutpie.sample(compiled, draws=draws, tune=warmup, chains=1, cores=1, seed=1, progress_bar=False)
spent = time.process_time() - start
kept = trace.sample_stats["n_steps"].sum()
warming = trace.warmup_sample_stats["n_steps"].sum()
np.savez(path, time=spent * float(kept / (kept + warming)), eta=trace.posterior["eta"].to_numpy()[0])
