"""Subagdja's comparison of adaptive and epsilon-greedy exploration on the minefield, and each claim put to the test."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from resonant.agents.falcon import Falcon
from resonant.evaluation import evaluate
from resonant.experiments.claims import Claim
from resonant.parallel import run_all
from resonant.rules.rule_list import RuleList

TASK = "resonant/Minefield-v0"
RUNS = 30
RESET = 1000  # the trial after which the exploration settings are put back
BLOCK = 50  # trials for each point of a curve
POLICIES = ADAPTIVE, GREEDY = "adaptive", "epsilon-greedy"

_STRAIGHT_ON = """
IF bearing = ahead AND sonar_front < 1 THEN forward
IF bearing = ahead_left AND sonar_front_left < 1 THEN forward_left
IF bearing = ahead_right AND sonar_front_right < 1 THEN forward_right
"""
ADVICE = {
    "good": _STRAIGHT_ON
    + """
IF bearing IN (left, behind_left, behind) AND sonar_left < 1 THEN left
IF bearing IN (right, behind_right, behind) AND sonar_right < 1 THEN right
IF bearing IN (ahead, left, behind_left) AND sonar_front_left < 1 THEN forward_left
IF bearing IN (ahead, right, behind_right) AND sonar_front_right < 1 THEN forward_right
IF sonar_front < 1 THEN forward
IF sonar_left < 1 THEN left
IF sonar_right < 1 THEN right
IF sonar_front_left < 1 THEN forward_left
ELSE forward_right
""",
    "partial": _STRAIGHT_ON,
    "wrong": """
IF sonar_front >= 1 THEN forward
IF bearing IN (ahead, ahead_right, right) THEN left
IF bearing IN (ahead_left, left) THEN right
""",
}
# The trials of each experiment, which is named after its preset or its advice.
TRIALS = {"default": 3000, "paper-vigilant": 1100, "wrong": 600, "partial": 600, "good": 600, "paper": 300}
SETTINGS = {"paper": "As printed", "paper-vigilant": "As printed, with vigilance", "default": "Our defaults"}

Results = dict[tuple[str, str], np.ndarray]  # for each experiment and policy, runs x trials: 100 for a success


class Job(NamedTuple):
    experiment: str
    policy: str
    seed: int


def reproduce(out: Path, jobs: int | None = None, progress: Callable[[int, int], None] | None = None) -> list[Claim]:
    """Run the experiments, write one image for each into the folder, and test the paper's claims on the data."""
    out = Path(out)
    out.mkdir(parents=True, exist_ok=True)
    work = [Job(experiment, policy, seed) for experiment in TRIALS for policy in POLICIES for seed in range(RUNS)]
    outcomes = run_all(run, work, jobs=jobs, progress=progress)
    results = {job[:2]: 100.0 * np.array(outcomes[i : i + RUNS]) for i, job in enumerate(work) if job.seed == 0}
    draw(results, out)
    alone = 100 * evaluate(RuleList.parse(ADVICE["good"], TASK), TASK, episodes=1000, seed=0).mean
    return [*exploration_claims(results), *advice_claims(results, alone)]


def run(job: Job) -> np.ndarray:
    preset = job.experiment if job.experiment.startswith("paper") else None
    trials = TRIALS[job.experiment]
    # The paper's claims are about rules as nodes, which the exploration policy may pass over.
    agent = Falcon(TASK, seed=job.seed, preset=preset, exploration=job.policy, advice="nodes")
    if job.experiment in ADVICE:
        agent.insert_rules(ADVICE[job.experiment])
    agent.learn(episodes=min(trials, RESET)).reset_exploration()
    return np.array(agent.learn(episodes=max(0, trials - RESET)).history.successes, bool)


def draw(results: Results, out: Path) -> None:
    from resonant.reports.curves import block_means, draw_curves, new_figure, save_figure  # slow; workers need none

    def figure(
        name: str, panels: dict[str, dict[str, np.ndarray]], start: tuple[int, ...] = (0, 0, 0), **style: Any
    ) -> None:
        picture, axes = new_figure(1, len(panels), (max(7.5, 3.4 * len(panels)), 3.6), sharey=True)
        for panel, (title, curves), first in zip(axes, panels.items(), start, strict=False):
            means = {label: block_means(runs, BLOCK) for label, runs in curves.items()}
            x = first + BLOCK * (np.arange(next(iter(means.values())).shape[1]) + 0.5)
            legend = "lower right" if panel is axes[-1] else None
            draw_curves(panel, x, means, title=title, xlabel="trial", legend=legend, **style)
        axes[0].set(ylabel="success, %", ylim=(-2, 102))
        save_figure(picture, out / f"{name}.png")

    def both(experiment: str, trials: slice = slice(None)) -> dict[str, np.ndarray]:
        return {policy: results[experiment, policy][:, trials] for policy in POLICIES}

    before, after = both("default", slice(RESET)), both("default", slice(RESET, None))
    figure("figure-6-reset", {"(i) Before the reset": before, "(ii) After the reset": after}, (0, RESET))
    figure("figure-7-from-scratch", {"From scratch, with one standard deviation": before}, band="deviation")
    advised = {
        f"{policy.capitalize()} exploration": {
            "no rules": results["default", policy][:, : TRIALS["good"]],
            **{f"{kind} rules": results[kind, policy] for kind in ADVICE},
        }
        for policy in POLICIES
    }
    figure("inserted-rules", advised)
    trials = slice(TRIALS["paper-vigilant"])
    figure("printed-settings", {title: both(experiment, trials) for experiment, title in SETTINGS.items()})


def exploration_claims(results: Results) -> Iterator[Claim]:
    def around_reset(policy: str, experiment: str = "default") -> tuple[float, float]:
        runs = results[experiment, policy]
        return runs[:, RESET - 100 : RESET].mean(), runs[:, RESET : RESET + 100].mean()

    def reset(policy: str) -> str:
        return "{:.1f}% in the 100 trials before the reset and {:.1f}% in the 100 after ".format(
            *around_reset(policy)
        ) + "({:.1f}% and {:.1f}% with preset paper-vigilant)".format(*around_reset(policy, "paper-vigilant"))

    before, after = around_reset(GREEDY)
    yield Claim(
        "Resetting epsilon drops epsilon-greedy to about half of its best performance (Figure 6).",
        f"{reset(GREEDY)}. Test: it keeps 35% to 65% of its success.",
        0.35 <= after / before <= 0.65,
    )
    before, after = around_reset(ADAPTIVE)
    yield Claim(
        "Adaptive exploration keeps steady through the reset (Figure 6).",
        f"{reset(ADAPTIVE)}. Test: it loses under 2 points.",
        after > before - 2,
    )
    earlier, last = (
        [results["default", policy][:, end - 200 : end].mean() for policy in POLICIES] for end in (RESET - 200, RESET)
    )
    yield Claim(
        "From scratch, both policies converge, to comparable performance (Figure 7).",
        f"Adaptive {last[0]:.1f}% and epsilon-greedy {last[1]:.1f}% over trials {RESET - 199}-{RESET}, after "
        f"{earlier[0]:.1f}% and {earlier[1]:.1f}% in the 200 before. Test: all four above 90% and within 3 points.",
        min(earlier + last) > 90 and np.ptp(earlier + last) < 3,
    )
    quick, slow = (trials_to_reach(results["default", policy][:, :RESET], 90) for policy in POLICIES)
    reach = f"Mean success reaches 90% by trial {quick:g} with adaptive exploration and {slow:g} with epsilon-greedy."
    vigilant = [trials_to_reach(results["paper-vigilant", policy][:, :RESET], 75) for policy in POLICIES]
    yield Claim(
        "The adaptive policy converges faster (Figure 7).",
        f"{reach} (Preset paper-vigilant reaches 75% by trials {vigilant[0]:g} and {vigilant[1]:g}.) "
        "Test: it is first to 90%.",
        quick < slow,
    )
    yield Claim(
        "That difference in speed is marginal (Figure 7).",
        f"{reach} Test: the slower needs at most a quarter more.",
        max(quick, slow) <= 1.25 * min(quick, slow) < np.inf,
    )
    printed = [results["paper", policy][:, -100:].mean() for policy in POLICIES]
    yield Claim(
        "The agent learns the task with every baseline vigilance at 0 (section 4).",
        f"With the settings as printed, adaptive {printed[0]:.1f}% and epsilon-greedy {printed[1]:.1f}% over the last "
        f"100 of {TRIALS['paper']} trials. Test: either is above 20%.",
        max(printed) > 20,
    )


def advice_claims(results: Results, alone: float) -> Iterator[Claim]:
    """`alone` is the success of the good rules when they run by themselves."""
    trials = TRIALS["good"]
    good = results["good", ADAPTIVE]
    worst = good.reshape(len(good), -1, BLOCK).mean(axis=(0, 2)).min()
    yield Claim(
        "Adaptive exploration exploits useful inserted rules (sections 2 and 5).",
        f"Good rules score {alone:.1f}% alone. With them the first {BLOCK} trials score {good[:, :BLOCK].mean():.1f}%, "
        f"and the worst {BLOCK} {worst:.1f}%. Test: never below nine tenths of the rules alone.",
        worst >= 0.9 * alone,
    )
    advised, plain = (results[experiment, GREEDY][:, :100].mean() for experiment in ("good", "default"))
    yield Claim(
        "Epsilon-greedy makes inserted knowledge useless (section 2).",
        f"Over the first 100 trials it scores {advised:.1f}% with the good rules and {plain:.1f}% without. "
        "Test: they add under 5 points.",
        advised < plain + 5,
    )
    for kind, statement in (
        ("partial", "Where no inserted rule applies, the adaptive agent explores and learns the rest (section 2)."),
        ("wrong", "The adaptive agent corrects wrong inserted rules (section 2)."),
    ):
        advised, plain = (results[name, ADAPTIVE][:, trials - 200 : trials].mean() for name in (kind, "default"))
        yield Claim(
            statement,
            f"{advised:.1f}% with {kind} rules and {plain:.1f}% with none, over trials {trials - 199}-{trials}. "
            "Test: it is under 3 points behind.",
            advised > plain - 3,
        )


def trials_to_reach(runs: np.ndarray, level: float) -> float:
    """The end of the first `BLOCK` trials in a row over which the runs' mean success is at the level."""
    reached = np.convolve(runs.mean(axis=0), np.ones(BLOCK) / BLOCK, "valid") >= level
    return float(reached.argmax() + BLOCK) if reached.any() else np.inf
