"""Osana's path-finding experiment: routes, steps by episode and learnt areas, and each claim put to the test."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from resonant.environments.maze_layout import BUILT_IN, load_layout
from resonant.experiments.claims import Claim
from resonant.experiments.kohonen_figures import draw_figures
from resonant.experiments.kohonen_runs import DAMAGE, DEFAULT, PUBLISHED, Job, Results, run
from resonant.networks.kohonen import KohonenMemory
from resonant.parallel import run_all

RUNS = 30
EPISODES = 100
FIRST, LAST = 3, 20  # the episodes that stand for the start and the end of training
# The paper's Figure 5: each long radius that it shows, with its neurons.
FIGURE_5 = {4.0: 35, 2.56: 11, 2.53: 11, 2.51: 11, 2.23: 11, 1.9: 3, 1.04: 3}


def reproduce(out: Path, jobs: int | None = None, progress: Callable[[int, int], None] | None = None) -> list[Claim]:
    """Run the experiment, write one image for each figure into the folder, and test the paper's claims on the data."""
    out = Path(out)
    out.mkdir(parents=True, exist_ok=True)
    settings = [(method, maze) for method in (PUBLISHED, DEFAULT) for maze in BUILT_IN]
    work = [Job(method, maze, seed, EPISODES) for method, maze in settings for seed in range(RUNS)]
    outcomes = run_all(run, work, jobs=jobs, progress=progress)
    results = {setting: outcomes[i * RUNS : (i + 1) * RUNS] for i, setting in enumerate(settings)}
    draw_figures(results, out)
    return [*learning_claims(results), *area_claims(results), *memory_claims(), damage_claim(results)]


def by_maze(figures: list[str]) -> str:
    return "; ".join(f"{maze} {figure}" for maze, figure in zip(BUILT_IN, figures, strict=True))


def lengths(results: Results, method: str, maze: str) -> np.ndarray:
    """Runs x episodes."""
    return np.array([outcome.lengths for outcome in results[method, maze]])


def learning_claims(results: Results) -> Iterator[Claim]:
    def excess(method: str) -> float:
        ratios = [
            lengths(results, method, m)[:, -LAST:].mean() / (load_layout(m).shortest_path() or 1) for m in BUILT_IN
        ]
        return float(np.mean(ratios)) - 1

    arrivals = [np.mean([outcome.arrived for outcome in results[PUBLISHED, maze]]) for maze in BUILT_IN]
    yield Claim(
        "The agent learns a route from the start to the goal (Figure 3).",
        f"Following its largest areas, it arrives in this share of runs: {by_maze([f'{a:.0%}' for a in arrivals])}. "
        "Test: in most runs on every maze.",
        bool(min(arrivals) > 0.5),
    )
    runs = [lengths(results, PUBLISHED, maze) for maze in BUILT_IN]
    ends = [(each[:, :FIRST].mean(axis=1), each[:, -LAST:].mean(axis=1)) for each in runs]
    yield Claim(
        "The steps to the goal fall as the agent practises (Figure 4).",
        f"Mean steps in the first {FIRST} episodes and the last {LAST}: "
        f"{by_maze([f'{first.mean():.1f} to {last.mean():.1f}' for first, last in ends])}. "
        "Test: on every maze the mean fall is over three standard errors.",
        all((first - last).mean() > 3 * (first - last).std() / np.sqrt(len(first)) for first, last in ends),
    )
    yield Claim(
        "The method is effective at path-finding (section 5).",
        f"The last {LAST} episodes are {excess(PUBLISHED):.1%} longer than the shortest path, on average over the "
        f"mazes (our default, with a cost for each step: {excess(DEFAULT):.1%}). Test: within 25%.",
        excess(PUBLISHED) <= 0.25,
    )


def area_claims(results: Results) -> Iterator[Claim]:
    memory = KohonenMemory(1, seed=0)
    counts = {radius: memory.store([radius], radius).neurons for radius in FIGURE_5}
    yield Claim(
        "Long radii of 4, of 2.23 to 2.56 and of 1.04 to 1.9 give areas of 35, 11 and 3 neurons (Figure 5).",
        f"{', '.join(f'{radius:g} gives {count}' for radius, count in counts.items())}. Test: all are equal.",
        counts == FIGURE_5,
    )
    maps = [outcome.areas for maze in BUILT_IN for outcome in results[PUBLISHED, maze]]
    sizes = [len(areas) for areas in maps]
    yield Claim(
        "A trained actor holds only a handful of state-action pairs: 24 over five mazes (Figure 5).",
        f"{np.mean(sizes):.1f} pairs a maze, from {min(sizes)} to {max(sizes)}. Test: 3 to 7 on average.",
        bool(3 <= np.mean(sizes) <= 7),
    )
    neurons = np.array([area.neurons for areas in maps for area in areas])
    yield Claim(
        "Most learnt areas grow to the full 35 neurons: 17 of 24 (Figure 5).",
        f"{np.mean(neurons == 35):.0%} do, and the median area has {np.median(neurons):.0f}. Test: more than half.",
        bool(np.mean(neurons == 35) > 0.5),
    )


def memory_claims() -> Iterator[Claim]:
    from scipy.special import chdtrc

    memory, recalls = KohonenMemory(2, seed=0), 4900
    sizes = np.array([memory.store([1, answer], radius).neurons for answer, radius in enumerate((4, 2.5, 1.5))])
    seen = np.bincount(np.array([memory.recall([1, np.nan]) for _ in range(recalls)], int)[:, 1], minlength=len(sizes))
    expected = recalls * sizes / sizes.sum()
    chance = chdtrc(len(sizes) - 1, ((seen - expected) ** 2 / expected).sum())
    yield Claim(
        "One cue recalls several patterns, as often as their areas are large (section 2.3).",
        f"Areas of {sizes.tolist()} neurons won {seen.tolist()} of {recalls:,} recalls. "
        f"Test: chi-square p > 0.01; it is {chance:.2f}.",
        bool(chance > 0.01),
    )
    patterns, memory = np.random.default_rng(0).integers(0, 2, (200, 40)), KohonenMemory(40, binary=True, seed=0)
    for pattern in patterns:
        memory.store(pattern)
    cues = np.where(np.arange(40) < 30, patterns, np.nan)
    intact = sum(np.array_equal(np.asarray(memory.recall(cue)), full) for cue, full in zip(cues, patterns, strict=True))
    yield Claim(
        "Patterns can be learnt one after another without forgetting (section 1).",
        f"{intact} of {len(patterns)} patterns, stored in turn, come back whole from three quarters of their units. "
        "Test: all do.",
        intact == len(patterns),
    )


def damage_claim(results: Results) -> Claim:
    steps = np.array([np.mean([run.damaged_lengths for run in results[PUBLISHED, maze]], axis=0) for maze in BUILT_IN])
    intact, half, random = (steps[:, DAMAGE.index(share)] for share in (0, 0.5, 1))
    return Claim(
        "An area spreads its pair over many neurons, so the actor outlives the loss of half (ours, not the paper's).",
        f"Mean steps by recall alone, with no neurons destroyed, half and all: "
        f"{by_maze([f'{a:.1f}, {b:.1f} and {c:.0f}' for a, b, c in zip(intact, half, random, strict=True)])}. "
        "Test: on every maze it keeps over three quarters of its lead on random play.",
        bool((random - half > 0.75 * (random - intact)).all() and (random > intact).all()),
    )
