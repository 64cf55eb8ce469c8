"""A file of predictions as a gate in continuous integration. Run: python examples/ci_gate.py

A model that routes support tickets, such as a language model, leaves its answers as JSON Lines. The
pipeline needs one step, which fails unless the requirement is shown to hold in every language:

    - run: >
        pacbayes certify answers.jsonl --target expected --prediction answer
        --require 'accuracy>=0.85' --by language --delta 0.005 -o cert.json

Each candidate that is tried on the same rows is one more opportunity for a bad one to pass by luck.
So plan for ten candidates, give each a tenth of δ = 0.05, and label new rows after the tenth. A
candidate that was tuned on these rows, by reading its mistakes on them, needs new rows at once.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

GATE = [
    *("--target", "expected", "--prediction", "answer"),
    *("--require", "accuracy>=0.85", "--by", "language", "--delta", "0.005"),
]


def made_up_answers(accuracy_by_language, n_rows=1800):
    """Answers in careless capitals, which are matched, and some refusals, which count as wrong."""
    rng, queues = np.random.default_rng(0), np.array(["billing", "delivery", "returns"])
    expected = rng.integers(len(queues), size=n_rows)
    language = pd.Series(rng.choice(list(accuracy_by_language), n_rows))
    is_wrong = rng.random(n_rows) > language.map(accuracy_by_language)
    answer = pd.Series(queues[(expected + is_wrong) % len(queues)]).str.title()
    answer[rng.random(n_rows) < 0.005] = "I cannot help with that."
    return pd.DataFrame({"language": language, "expected": queues[expected], "answer": answer})


def gate(answers, certificate):
    """Return whether the candidate may ship. Status 2 means that the step itself is broken."""
    command = [sys.executable, "-m", "pacbayes", "certify", answers, *GATE, "-o", certificate]
    finished = subprocess.run(command, check=False)
    if finished.returncode not in (0, 1):
        finished.check_returncode()
    return finished.returncode == 0


if __name__ == "__main__":
    candidates = {
        "first": {"en": 0.94, "de": 0.93, "fr": 0.93},
        "second": {"en": 0.99, "de": 0.99, "fr": 0.82},  # as good on average, and poor in French
    }
    with tempfile.TemporaryDirectory() as folder:
        answers, certificate = Path(folder, "answers.jsonl"), Path(folder, "cert.json")
        for name, accuracies in candidates.items():
            made_up_answers(accuracies).to_json(answers, orient="records", lines=True)
            if gate(answers, certificate):
                print(f"\nThe {name} candidate ships.\n", flush=True)
                continue
            tests = json.loads(certificate.read_text(encoding="utf-8"))["requirements"]
            unmet = [test["subgroup"] or "all rows" for test in tests if not test["met"]]
            print(f"\nThe {name} candidate is stopped, for: {', '.join(unmet)}.\n", flush=True)
