"""Agents or settings, times seeds, on one task."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from resonant.experiments.comparison import OUTPUTS, Comparison, Failure
from resonant.experiments.contenders import Entries, read_contenders
from resonant.experiments.runs import Recipe, Run, versions
from resonant.messages import whole_number
from resonant.parallel import Progress, as_finished
from resonant.spaces.source import Env, Source, make
from resonant.storage.files import PathLike, check_writable

DEFAULT_STEPS = 50_000
MAX_SEEDS = 10_000


def compare(
    env: Env,
    agents: Entries,
    *,
    out: PathLike,
    seeds: int | Iterable[int] = 5,
    steps: int | None = None,
    episodes: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    env_args: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    evaluation_episodes: int = 100,
) -> Comparison:
    """Train and score each agent on each seed, and write tables and learning curves into the folder `out`.

    `agents` lists names with optional settings (``"falcon:exploration=softmax,rules=advice.rules"``), or maps labels
    to such text or to pairs of an agent and its settings. `seeds` is their number, or the seeds themselves.
    Finished runs are kept in `out`, so the same call goes on where it stopped. A run that fails is listed in the
    result's `failures`, and tried again by the next call.
    """
    seeds = _seed_list(seeds)
    episodes = None if episodes is None else whole_number("episodes", episodes, least=1)
    if steps is not None or episodes is None:
        steps = DEFAULT_STEPS if steps is None else whole_number("steps", steps, least=1)
    evaluation_episodes = whole_number("evaluation_episodes", evaluation_episodes, least=1)
    source = _source(env, env_args or {})
    with source.make() as instance:
        recipe, contenders = Recipe.of(instance), read_contenders(agents, instance)
    # Seed by seed, so that an interrupted comparison has about as many runs of each agent.
    runs = {
        (label, seed): Run(recipe, contender, seed, steps, episodes, evaluation_episodes, versions())
        for seed in seeds
        for label, contender in contenders.items()
    }
    folder = Path(out) / "runs"
    distinct = {run.key: run for run in runs.values()}  # two labels may mean the same settings
    results: dict[str, Any] = {key: outcome for key, run in distinct.items() if (outcome := run.recall(folder))}
    reused = sum(run.key in results for run in runs.values())
    pending = [run for key, run in distinct.items() if key not in results]

    with closing(as_finished(Run.perform, pending, jobs=jobs, scheduler=scheduler)) as finished:
        _prepare(Path(out), folder)
        if progress:
            progress(len(results), len(distinct))
        for index, result in finished:
            run = pending[index]
            results[run.key] = result
            if not isinstance(result, Exception):
                run.keep(folder, result)
            if progress:
                progress(len(results), len(distinct))

    comparison = Comparison(source.id, steps, episodes, {label: {} for label in contenders}, [], reused)
    for (label, seed), run in runs.items():
        if isinstance(result := results[run.key], Exception):
            comparison.failures.append(Failure(label, seed, result))
        else:
            comparison.outcomes[label][seed] = result
    comparison.write(Path(out))
    return comparison


def _seed_list(seeds: int | Iterable[int]) -> list[int]:
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        seeds = range(whole_number("seeds", seeds, least=1))
    listed = [whole_number("a seed", seed) for seed, _ in zip(seeds, range(MAX_SEEDS + 1), strict=False)]
    if not 1 <= len(listed) <= MAX_SEEDS or len(set(listed)) < len(listed):
        raise ValueError(f"give from 1 to {MAX_SEEDS:,} seeds, all different")
    return listed


def _source(env: Env, args: Mapping[str, Any]) -> Source:
    source = Source(env) if isinstance(env, str) else env if isinstance(env, Source) else make(env)[1]
    if source is None:
        raise ValueError("every run makes its own environment; register yours with gymnasium.register and give its id")
    return Source(source.id, {**source.args, **args})


def _prepare(out: Path, runs: Path) -> None:
    try:
        runs.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise type(error)(error.errno, f"cannot make the folder {runs}: {error.strerror}; choose another") from None
    for path in (runs / "run", *(out / name for name in OUTPUTS)):
        check_writable(path)
