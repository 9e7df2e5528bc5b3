"""One job, done by classwise and by each peer in turn."""

import os
import shutil
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

# A child's peak memory starts from its parent's, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1], shell=True, check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


@dataclass
class Timing:
    seconds: float
    answer: object = None
    megabytes: float | None = None


@dataclass
class Contest:
    """Entrants are callables, timed in this process, or shell commands, timed whole."""

    name: str
    ours: Callable | str
    peers: dict[str, Callable | str]
    target: float | None = 2
    check: Callable | None = None  # From our answer and a dict of the peers', to a remark. Raises if they disagree.
    repeats: int = 5


@dataclass
class Outcome:
    name: str
    ours: Timing
    target: float | None
    peers: dict[str, Timing] = field(default_factory=dict)
    remark: str = ""
    agrees: bool = True

    @property
    def ratio(self):
        return min((peer.seconds for peer in self.peers.values()), default=np.nan) / self.ours.seconds

    def __str__(self):
        peers = "; ".join(
            f"{name} {_duration(peer.seconds)}"
            for name, peer in sorted(self.peers.items(), key=lambda item: item[1].seconds)
        )
        memory = f", {self.ours.megabytes:.0f} MB" if self.ours.megabytes else ""
        ratio = f"{self.ratio:.{1 if self.ratio >= 1 else 2}f}x" if self.peers else ""
        target = (
            f"{self.target:.2g}x{' MISSED' if self.ratio < self.target else ''}" if self.target and self.peers else ""
        )
        return (
            f"| {self.name} | {_duration(self.ours.seconds)}{memory} | {peers} | {ratio} | {target} | {self.remark} |"
        )


HEADER = "| Job | classwise | Peers | Ratio | Target | Check |\n|---|---|---|---|---|---|"


def _duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{seconds * 1e3:.3g} ms"


def _once(entrant):
    if isinstance(entrant, str):
        done = subprocess.run([sys.executable, "-S", "-c", _LAUNCHER, entrant], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{entrant} failed:\n{done.stderr}")
        seconds, megabytes = map(float, done.stdout.split())
        return Timing(seconds, megabytes=megabytes)
    with warnings.catch_warnings(action="ignore"):
        start = time.perf_counter()
        answer = entrant()
        return Timing(time.perf_counter() - start, answer)


def best_time(entrant, repeats, least=1):
    """The best of `least` runs, and of more, up to `repeats`, while they have taken under two seconds."""
    time.sleep(0.05)  # Lets the last entrant's threads stop spinning.
    best, runs, spent = Timing(np.inf), 0, 0.0
    while runs < least or (runs < repeats and spent < 2):
        run = _once(entrant)
        runs, spent = runs + 1, spent + run.seconds
        if run.seconds < best.seconds:
            best = run
        del run  # Else the next run's answer would need memory that was never touched, which is slow to get.
    return best


def hold(contest):
    # Our first run may compile kernels, which is reported apart, so there is always a second.
    outcome = Outcome(contest.name, best_time(contest.ours, contest.repeats, least=2), contest.target)
    skipped = os.environ.get("SKIP_PEERS", "").split(",")
    outcome.peers = {
        name: best_time(peer, contest.repeats) for name, peer in contest.peers.items() if name not in skipped
    }
    if contest.check:
        answers = {name: peer.answer for name, peer in outcome.peers.items()}
        try:
            outcome.remark = contest.check(outcome.ours.answer, answers)
        except AssertionError as error:
            outcome.remark, outcome.agrees = f"WRONG: {error}", False
    for timing in (outcome.ours, *outcome.peers.values()):
        timing.answer = None
    return outcome


def same_labels(least=0.999):
    def check(ours, peers):
        share = min(np.mean(np.ravel(ours) == np.ravel(theirs)) for theirs in peers.values())
        assert share >= least, f"only {share:.2%} of the labels agree"
        return f"{share:.2%} agree"

    return check


def accuracy_check(rows, labels, least=0.0):
    """For contests whose answers are fitted models: ours must be within 0.3 points of `least`, in per cent."""

    def check(ours, peers):
        models = {"ours": ours} | {name: model for name, model in peers.items() if hasattr(model, "score")}
        scores = {name: 100 * model.score(rows, labels) for name, model in models.items()}
        assert scores["ours"] >= least - 0.3, f"the accuracy is only {scores['ours']:.2f}%"
        return ", ".join(f"{name} {score:.2f}%" for name, score in scores.items())

    return check


def installed(commands):
    return {name: line for name, line in commands.items() if shutil.which(line.split()[0])}
