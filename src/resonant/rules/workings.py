"""The values that a written rule was worked out from, in sentences."""

from dataclasses import replace

import numpy as np

from resonant.rules.explanation import Explanation, few, reading, readings
from resonant.rules.frame import Frame
from resonant.rules.printer import format_formula
from resonant.rules.program import Program
from resonant.spaces.features import MAX_FEATURES, MAX_NAME_LENGTH, Features
from resonant.spaces.formula import Constant, Formula, Let, Operation, Recall, Variable, variables_in, walk

MOST_SUMS, MOST_TERMS, MOST_EARLIER = 3, 10, 20  # more would not be read


def workings(frame: Frame, memory: np.ndarray, why: Explanation) -> list[str]:
    """What the deciding rule read, its sums' terms, and what earlier rules read. `memory` is from before this step."""
    task, rule = why.task, why.parts[0].rule
    if rule is None:
        return []
    recalls = list(dict.fromkeys(each for each in walk(rule) if isinstance(each, Recall)))[:MOST_TERMS]
    formulas = zip(task.actions.parts, rule.action, strict=True) if isinstance(rule.action, tuple) else ()
    sums = [(part.name, terms) for part, formula in formulas if 1 < len(terms := _terms(formula)) <= MOST_TERMS]
    values = _worked_out(frame, memory, why, [*recalls, *(term for _, terms in sums[:MOST_SUMS] for term in terms)])
    variables = [Variable(index) for index in sorted(variables_in(rule))]
    values |= {each: reading(task.variables[each.index], why.state[each.index]) for each in variables}
    read = [f"{format_formula(task, each)} = {values[each]}" for each in (*variables, *recalls) if each in values]
    sentences = [f"Here {few(read)}."] if read else []
    for name, terms in sums[:MOST_SUMS]:
        if all(term in values for term in terms):
            total = " + ".join(values[term] for term in terms).replace("+ -", "- ")
            sentences.append(f"Term by term, {name} = {total}.")
    earlier = frame.program.rules[: min(frame.copy().match(), MOST_EARLIER)]
    if tested := sorted(variables_in(tuple(each.conditions for each in earlier))):
        sentences.append(f"No earlier rule applies, with {readings(task.variables, why.state, tested)}.")
    return sentences


def _terms(formula: Formula) -> list[Formula]:
    match formula:
        case Operation(operator="+", operands=(left, right)):
            return [*_terms(left), right]
        case Operation(operator="-", operands=(left, right)):
            return [*_terms(left), Constant(-right.value) if type(right) is Constant else Operation("NEG", (right,))]
    return [formula]


def _worked_out(frame: Frame, memory: np.ndarray, why: Explanation, formulas: list[Formula]) -> dict[Formula, str]:
    """The formulas' values, as the LET lines of a program that takes over the frame's memory."""
    variables = why.task.variables
    formulas = [each for each in formulas if type(each) is not Variable]
    if not formulas or len(variables) + len(formulas) > MAX_FEATURES:
        return {}
    unused = max(variables.names, key=len)[: MAX_NAME_LENGTH - 8]
    lets = [Let(f"{unused} #{number}", formula) for number, formula in enumerate(formulas)]
    task = replace(why.task, features=Features(list(variables)), lets=()).with_lets(lets)
    trial, kept = Frame(Program(task)), dict(zip(frame.recalled(), memory, strict=True))
    if not kept.keys() >= set(trial.recalled()):  # a list with swapped numbers keeps its memory under the old ones
        return {}
    trial.memory()[:] = [kept[each] for each in trial.recalled()]
    state = trial.sense(why.state, None, required=False)[0]
    return {each: reading(task.variables[k], state[k]) for k, each in enumerate(formulas, len(variables))}
