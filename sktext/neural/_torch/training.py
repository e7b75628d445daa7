"""The training loop."""

import math
from typing import NamedTuple

import numpy as np
import torch
from tqdm.auto import tqdm

from ..documents import Documents
from ..model import Checkpoint, ThoughtModel, WordLookup
from .losses import Loss
from .optimizer import TrainingNetwork


class TrainingConfig(NamedTuple):
    n_epochs: int
    batch_size: int
    learning_rate: float
    has_decay: bool  # whether the rate decays linearly to 0 over the second half of training
    dropout: float
    n_iter_no_change: int
    verbose: int


class Trainer:
    """One training run. The checkpoint and the loss curves are valid even if it is interrupted."""

    def __init__(
        self,
        model: ThoughtModel,
        documents: Documents,
        loss: Loss,
        config: TrainingConfig,
        device: torch.device,
        rng: np.random.Generator,
    ) -> None:
        lookup = WordLookup(model, documents.sentences.vocabulary)
        with torch.inference_mode(False):
            self._network = TrainingNetwork(model, lookup, device, config.dropout, rng)
        self._documents, self._loss, self._config, self._rng = documents, loss, config, rng
        self._best_checkpoint: Checkpoint | None = None
        self.losses: list[float] = []
        self.validation_losses: list[float] = []

    def run(self, validation_documents: Documents | None) -> None:
        """Train in float32 with gradients, whatever modes the caller has enabled."""
        config = self._config
        total = config.n_epochs * len(self._documents.sentences)
        with (
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast(self._network.device.type, enabled=False),
            tqdm(desc="Training", total=total, unit="sentence", disable=not config.verbose) as bar,
        ):
            for epoch in range(config.n_epochs):
                self.losses.append(self._train_epoch(epoch, bar))
                if validation_documents is None:
                    continue
                self.validation_losses.append(self._compute_validation_loss(validation_documents))
                best_epoch = np.argmin(self.validation_losses)
                if best_epoch == epoch:
                    self._best_checkpoint = self._network.optimizer.make_checkpoint()
                elif epoch - best_epoch >= config.n_iter_no_change:
                    break

    def get_checkpoint(self) -> Checkpoint:
        """Return the state with the lowest validation loss, or the latest without validation."""
        return self._best_checkpoint or self._network.optimizer.make_checkpoint()

    def _train_epoch(self, epoch: int, bar: tqdm) -> float:
        config, total_loss, total_predictions = self._config, 0.0, 0
        batches = self._loss.make_batches(self._documents, config.batch_size, self._rng)
        for batch_index, rows in enumerate(batches):
            loss, n_predictions = self._loss(self._network, self._documents, rows, self._rng)
            total_loss += loss.item()
            total_predictions += n_predictions
            if not math.isfinite(total_loss):
                raise ValueError(
                    f"Training diverged: the loss became {total_loss} in epoch {epoch + 1}. "
                    f"Lower learning_rate, which is {config.learning_rate}."
                )
            (loss / n_predictions).backward()
            remaining = 1 - (epoch + batch_index / len(batches)) / config.n_epochs
            decay = min(1, 2 * remaining) if config.has_decay else 1
            self._network.optimizer.step(config.learning_rate * decay)
            bar.set_postfix(epoch=epoch + 1, loss=total_loss / total_predictions, refresh=False)
            bar.update(len(rows))
        return total_loss / total_predictions

    @torch.no_grad()
    def _compute_validation_loss(self, documents: Documents) -> float:
        rng = np.random.default_rng(0)  # all epochs use the same batches and samples
        batches = self._loss.make_batches(documents, self._config.batch_size, rng)
        results = [self._loss(self._network, documents, rows, rng) for rows in batches]
        return sum(loss.item() for loss, _ in results) / sum(count for _, count in results)
