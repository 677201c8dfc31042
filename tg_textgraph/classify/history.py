"""Learning curves."""

from dataclasses import dataclass, field


@dataclass
class History:
    """One value per epoch. The validation lists are empty if there are no validation rows."""

    train_loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    val_accuracy: list[float] = field(default_factory=list)

    @property
    def epochs(self) -> int:
        """How many were run."""
        return len(self.train_loss)
