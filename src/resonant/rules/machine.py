"""The kernel that runs rules, once they have been lowered to statements and assembled."""

from sys import float_info

import numpy as np

from resonant.compiled import kernel

# An instruction is a row (operation, out, a, b). An operand is a place in the frame or, if negative, ~ a place among
# the numbers. The tests, from LESS on, jump to `out` unless they hold.
MOVE, DEFINE, ADD, SUBTRACT, MULTIPLY, DIVIDE, MINIMUM, MAXIMUM, NEGATE, ABSOLUTE, ROOT, SINGLE, FLOOR = range(13)
LOOKUP, OPEN, FORBID, FAIL, JUMP, LESS, AT_MOST, EQUAL, UNEQUAL, ALLOWED = range(13, 23)
NO_ACTION = -1
LARGEST = float_info.max


@kernel(_nrt=False)
def execute(code: np.ndarray, numbers: np.ndarray, frame: np.ndarray, at: int, stop: int, given: int) -> int:
    """0, or NO_ACTION, or else the instruction after one with no finite result. `given` variables stay as they are."""
    while at < stop:
        operation, out, first, second = code[at, 0], code[at, 1], code[at, 2], code[at, 3]
        a = frame[np.uint32(first)] if first >= 0 else numbers[np.uint32(~first)]
        b = frame[np.uint32(second)] if second >= 0 else numbers[np.uint32(~second)]
        at += 1
        if operation >= JUMP:
            if operation == LESS:
                holds = a < b
            elif operation == AT_MOST:
                holds = a <= b
            elif operation == ALLOWED:
                holds = frame[second + int(a)] != 0
            else:
                holds = operation != JUMP and (a == b) == (operation == EQUAL)
            if not holds:
                at = out
            continue
        if operation == ADD:
            a += b
        elif operation == SUBTRACT:
            a -= b
        elif operation == MULTIPLY:
            a *= b
        elif operation == DIVIDE:
            a /= b
        elif operation == MINIMUM:
            a = b if b < a else a
        elif operation == MAXIMUM:
            a = b if b > a else a
        elif operation == NEGATE:
            a = -a
        elif operation == ABSOLUTE:
            a = abs(a)
        elif operation == ROOT:
            a = np.sqrt(a)
        elif operation == SINGLE:
            a = np.float64(np.float32(a))
        elif operation == FLOOR:
            a = np.floor(a) + 0.0
        elif operation == LOOKUP:
            a = numbers[~second + int(a)]
        elif operation == FORBID:
            out, a = out + int(a), 0.0
        elif operation == OPEN:
            for flag in range(int(a)):
                frame[out + flag] = 1.0
            continue
        elif operation == FAIL:
            return NO_ACTION
        elif operation == DEFINE and out < given:
            continue
        if not abs(a) <= LARGEST:
            return at
        frame[np.uint32(out)] = a
    return 0


@kernel(_nrt=False, nogil=False)
def decide(code: np.ndarray, numbers: np.ndarray, frame: np.ndarray, state: np.ndarray, masked: bool, rule: int) -> int:
    """A whole step in one call: the choice, which follows the place of the `rule`; or else ~status, or -1 for none."""
    for index in range(min(len(state), rule)):
        frame[index] = state[index]
    status = execute(code, numbers, frame, np.int64(masked), len(code), len(state))
    return ~max(status, 0) if status else int(frame[rule + 1])


@kernel
def execute_rows(
    code: np.ndarray, numbers: np.ndarray, frames: np.ndarray, at: int, stop: int, given: int, status: np.ndarray
) -> None:
    """`execute` on each frame that has not failed yet."""
    for row in range(len(frames)):
        if status[row] == 0:
            status[row] = execute(code, numbers, frames[row], at, stop, given)
