"""The confidences at which a photo leaves the cascade. Each trades the time of the next stage against lost pins."""

from dataclasses import dataclass, replace

# From this on, the witness's glance mostly confirms a pin. It never turns one away: it sees too little in a street.
_ALL_BUT_SETTLED = 0.98


@dataclass(frozen=True)
class Gates:
    glances: tuple[float, ...] = (0.02, 0.1)
    """Below these, after the first and the second glance, a photo is turned away. With none, no model glances."""
    promising: float = 0.05
    """From this on after the first glance, the second turns away too few photos to pay."""
    witness: float = 0.2
    """From below this, the second witness lifts hardly a photo to the threshold."""
    proof: float = 0.2
    """Likewise for the proof."""
    sure: float = 0.95
    """From this on, a further check stops hardly a pin."""

    def at(self, threshold: float) -> "Gates":
        """No gate turns away what the threshold would publish, or spares a check to what only just reaches it."""
        return replace(
            self,
            glances=tuple(min(threshold, gate) for gate in self.glances),
            witness=min(threshold, self.witness),
            proof=min(threshold, self.proof),
            sure=max(self.sure, 1 - (1 - threshold) / 4),
        )

    def is_worth_a_glance(self, confidence: float) -> bool:
        return bool(self.glances) and confidence >= _ALL_BUT_SETTLED

    def needs_proof(self, confidence: float) -> bool:
        return self.proof <= confidence < self.sure


QUICK = Gates(glances=(0.05, 0.3), promising=0.5, witness=0.3, proof=0.6)
"""For a queue on which CPU time counts for more than the pins of the hardest photos."""
