"""The learning curves that every way of training records."""

from dataclasses import dataclass, field


@dataclass
class History:
    """The losses and accuracy after each epoch. Without validation rows, their lists are empty."""

    train_loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    val_accuracy: list[float] = field(default_factory=list)

    @property
    def epochs(self) -> int:
        """The number of epochs that were run."""
        return len(self.train_loss)
