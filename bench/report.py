"""What a benchmark returns, and how it is printed."""

import statistics
from dataclasses import dataclass


@dataclass
class Comparison:
    """Samples of ours and of a peer, taken in turn. Lower is better."""

    what: str
    unit: str
    peer: str
    target_ratio: float
    ours: list[float]
    theirs: list[float]

    @property
    def ratio(self) -> float:
        return statistics.median(self.ours) / statistics.median(self.theirs)

    @property
    def met(self) -> bool:
        return self.ratio <= self.target_ratio

    def __str__(self) -> str:
        lines = [f"{self.what}, {self.unit}: median (range) of {len(self.ours)}"]
        for name, samples in (("agent-vault", self.ours), (self.peer, self.theirs)):
            spread = f"({min(samples):.1f} to {max(samples):.1f})"
            lines.append(f"  {name:<14}{statistics.median(samples):9.1f}  {spread}")
        verdict = "met" if self.met else "MISSED"
        lines.append(f"  {'ratio':<14}{self.ratio:9.2f}  target {self.target_ratio:g}: {verdict}")
        return "\n".join(lines)


@dataclass
class Bound:
    """Figures of our own that must each stay under a limit."""

    what: str
    unit: str
    limit: float
    values: dict[str, float]

    @property
    def met(self) -> bool:
        return max(self.values.values()) < self.limit

    def __str__(self) -> str:
        lines = [f"{self.what}, {self.unit}"]
        lines += [f"  {name:<14}{value:9.1f}" for name, value in self.values.items()]
        return "\n".join(
            [*lines, f"  target under {self.limit:g}: {'met' if self.met else 'MISSED'}"]
        )
