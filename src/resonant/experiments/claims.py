"""A paper's claims, each beside our measurement of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import fill

WIDTH = 100


@dataclass(frozen=True)
class Claim:
    statement: str  # what the paper says, and where
    measurement: str  # our figures, and the test that they were put to
    holds: bool  # the outcome of that test on the data

    @property
    def verdict(self) -> str:
        return "holds" if self.holds else "does not hold"


def format_claims(claims: Sequence[Claim]) -> str:
    """The claims as numbered plain text, and how many of them hold."""
    blocks = [
        "\n".join(
            fill(text, WIDTH, initial_indent=head.ljust(14), subsequent_indent=" " * 14, break_on_hyphens=False)
            for head, text in (
                (f"{number:>2}. Claim:", claim.statement),
                ("    Measured:", claim.measurement),
                ("    Verdict:", claim.verdict),
            )
        )
        for number, claim in enumerate(claims, 1)
    ]
    return "\n\n".join([*blocks, f"{sum(bool(claim.holds) for claim in claims)} of {len(claims)} claims hold."])
