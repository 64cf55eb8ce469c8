"""Watching a deployed model, week by week. Run: python examples/monitor_in_production.py

A fraud model is signed off at a recall of 85% at each of two sites. In week 9 the fraud at one site
changes. Between weeks the monitor lives in a file, as it would under a scheduler.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import pacbayes

rng = np.random.default_rng(0)


def payments(n, has_changed=False):
    """Features, labels and sites. After the change, fraud in the south looks more ordinary."""
    is_fraud, site = rng.random(n) < 0.15, rng.choice(["north", "south"], n)
    signal = np.where(has_changed & (site == "south"), 1.1, 1.7)
    X = rng.normal(size=(n, 3)) + (is_fraud * signal)[:, None]
    return X, np.where(is_fraud, "fraud", "ok"), pd.Series(site, name="site")


model = LogisticRegression(class_weight="balanced").fit(*payments(3000)[:2])
X, y, site = payments(6000)
certificate = pacbayes.certify(model, X, y, require="recall >= 0.85", positive="fraud", by=site)
print(str(certificate).splitlines()[0])

with tempfile.TemporaryDirectory() as folder:
    state = Path(folder, "monitor.json")
    state.write_text(pacbayes.Monitor(certificate).to_json())
    for week in range(1, 21):
        # A random sample of the week's payments gets labels, whatever the model said of them.
        X, y, site = payments(800, has_changed=week >= 9)
        monitor = pacbayes.Monitor.from_json(state.read_text(), certificate)
        monitor.update(y, model.predict(X), by=site, batch_id=f"week {week}")
        state.write_text(monitor.to_json())
        print(f"Week {week:2}: evidence {max(monitor.evidence):.3g} of {monitor.alarm_level:.0f}")
        if monitor.alarm:
            break

print(f"\n{monitor}")
