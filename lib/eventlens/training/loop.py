"""The training loop: AdamW, linear decay and selection on dev; resumable and data-parallel."""

import logging
import math
import os
import pickle
import random
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor, nn

from eventlens.runtime.batching import split_into_chunks
from eventlens.runtime.cache import digest_code, digest_values, get_cache_directory
from eventlens.runtime.errors import InputError, ModelError
from eventlens.runtime.files import write_atomically
from eventlens.runtime.process import make_progress_bar
from eventlens.training.devices import deterministic_mode, get_compute_dtype, mixed_precision
from eventlens.training.settings import TrainingSettings

logger = logging.getLogger(__name__)

CHECKPOINT_INTERVAL_SECONDS = 120.0
QUICK_SAVE_SECONDS = 3.0  # a slower save lengthens the interval proportionally
MAX_CHECKPOINTS = 4  # of interrupted runs; the oldest are evicted
AVERAGE_EVERY = 4  # steps between updates of the weights' moving average

type Curve = list[dict[str, float]]  # one entry per epoch, with keys epoch, loss and dev


@dataclass(frozen=True)
class TrainingTask[Example]:
    """A model with its data and objective.

    Attributes:
        name: The label of the progress bar and of error messages.
        model: The model, which is trained in place.
        examples: The training examples.
        loss: Returns a batch's loss, summed over its targets.
        targets: Returns the number of terms that an example adds to that sum.
        score_dev: Returns the model's dev score; higher is better.
        version: A digest of the data, initial weights and code. It is part of the checkpoint key.
        rate_scale: Returns the learning-rate multiplier for a parameter name.
    """

    name: str
    model: nn.Module
    examples: Sequence[Example]
    loss: Callable[[Sequence[Example]], Tensor]
    targets: Callable[[Example], int]
    score_dev: Callable[[], float]
    version: str
    rate_scale: Callable[[str], float] = lambda name: 1.0


@dataclass
class _TrainingState:
    """The state that a checkpoint stores in addition to the weights and the optimizer."""

    step: int = 0
    epoch_loss: float = 0.0
    curve: Curve = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    average_weights: dict[str, Tensor] = field(default_factory=dict)


def is_main_process() -> bool:
    """Return whether this process writes outputs: it has rank 0, or there is no launcher."""
    return int(os.environ.get("RANK", "0")) == 0


def train_model[Example](
    task: TrainingTask[Example], settings: TrainingSettings, seed: int
) -> Curve:
    """Train a model, resuming from the checkpoint of an identical interrupted run if there is one.

    Args:
        task: Its model is left in eval mode, with the weights that score best on dev.
        settings: The hyperparameters.
        seed: Determines the order of examples and the dropout masks.

    Returns:
        Each epoch's mean training loss and dev score.
    """
    if not task.examples:
        raise InputError(f"{task.name}: there are no training examples.")
    trainer, state = Trainer(task, settings), _TrainingState()
    dtype, code = str(get_compute_dtype(settings.precision)), digest_code("training")
    checkpoint = Checkpoint(digest_values(task.name, task.version, settings, seed, dtype, code))
    if saved := checkpoint.load():
        state = _TrainingState(**saved["state"])
        trainer.load_state_dict(saved["trainer"])
        logger.info("%s: resuming from step %d.", task.name, state.step)
    epoch_steps = math.ceil(len(task.examples) / settings.batch_size)
    epochs = max(settings.epochs, math.ceil(settings.min_steps / epoch_steps))
    step_count, rank = epoch_steps * epochs, trainer.accelerator.process_index
    batches = _iterate_batches(task.examples, settings.batch_size, epochs, seed)
    with make_progress_bar(task.name, step_count - state.step, "steps") as bar:
        for step, batch in enumerate(batches):
            if step < state.step:
                continue
            # Seeding each step gives a resumed run the dropout masks of an uninterrupted one.
            torch.manual_seed(int(digest_values(seed, step, rank)[:8], 16))
            multiplier = _get_rate_multiplier(step, step_count, settings.warmup)
            state.epoch_loss += trainer.step(batch, multiplier)
            state.step += 1
            if settings.averaging and state.step % AVERAGE_EVERY == 0:
                rate = AVERAGE_EVERY / (settings.averaging * step_count)
                _update_average(state.average_weights, trainer.weights, min(rate, 1))
            if state.step % epoch_steps == 0:
                _finish_epoch(trainer, state, epoch_steps)
                bar.set_postfix(state.curve[-1], refresh=False)
            if checkpoint.is_due() and is_main_process() and state.step < step_count:
                checkpoint.save({"state": vars(state), "trainer": trainer.state_dict()})
            bar.update()
    _load_best_weights(task, state)
    trainer.accelerator.wait_for_everyone()
    checkpoint.discard()
    return state.curve


class Trainer[Example]:
    """Runs optimizer steps on `task`. Each process computes one shard of the gradient."""

    def __init__(self, task: TrainingTask[Example], settings: TrainingSettings) -> None:
        self.task, self.settings = task, settings
        self.accelerator = Accelerator(cpu=not torch.cuda.is_available())
        task.model.to(self.accelerator.device)
        self.weights = {name: p for name, p in task.model.named_parameters() if p.requires_grad}
        by_scale: dict[float, list[nn.Parameter]] = {}
        for name, weight in self.weights.items():
            by_scale.setdefault(task.rate_scale(name), []).append(weight)
        groups = [{"params": weights, "scale": scale} for scale, weights in by_scale.items()]
        self.optimizer = torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)
        is_fp16 = get_compute_dtype(settings.precision) == torch.float16
        self.scaler = torch.GradScaler(enabled=is_fp16)
        self._microbatch_size = settings.batch_size  # halved on each GPU out-of-memory error

    @deterministic_mode()
    def step(self, batch: Sequence[Example], rate_multiplier: float = 1.0) -> float:
        """Train on `batch` at `rate_multiplier` times the learning rate; return its mean loss."""
        loss = self.backward(batch)
        self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self.weights.values(), self.settings.clip, foreach=True)
        for group in self.optimizer.param_groups:
            group["lr"] = self.settings.learning_rate * rate_multiplier * group["scale"]
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return loss

    def backward(self, batch: Sequence[Example]) -> float:
        """Set the weights' gradients to those of the mean loss of `batch`, and return that loss."""
        self.task.model.train()
        target_count = max(sum(map(self.task.targets, batch)), 1)
        shard = batch[self.accelerator.process_index :: self.accelerator.num_processes]
        while (loss := self._accumulate_gradients(shard, target_count)) is None:
            self._microbatch_size = math.ceil(self._microbatch_size / 2)
            torch.cuda.empty_cache()
        if self.accelerator.num_processes > 1:
            loss = self.accelerator.reduce(loss, "sum")
            for weight in self.weights.values():
                gradient = torch.zeros_like(weight) if weight.grad is None else weight.grad
                weight.grad = self.accelerator.reduce(gradient, "sum")
        return loss.item()

    def _accumulate_gradients(self, shard: Sequence[Example], target_count: int) -> Tensor | None:
        """Return the shard's part of the mean loss, or None on a GPU out-of-memory error."""
        self.optimizer.zero_grad()
        total = torch.zeros((), device=self.accelerator.device)
        try:
            for microbatch in split_into_chunks(shard, self._microbatch_size):
                with mixed_precision(self.settings.precision):
                    loss = self.task.loss(microbatch) / target_count
                torch.autograd.backward(self.scaler.scale(loss))
                total += loss.detach()
        except torch.OutOfMemoryError:
            if self._microbatch_size == 1:
                raise
            return None
        return total

    def state_dict(self) -> dict[str, Any]:
        """Return the trainable weights and the states of the optimizer and gradient scaler."""
        return {
            "weights": {name: weight.detach() for name, weight in self.weights.items()},
            "optimizer": self.optimizer.state_dict(),
            "scaler": self.scaler.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore a `state` returned by `state_dict`."""
        self.task.model.load_state_dict(state["weights"], strict=False)
        self.optimizer.load_state_dict(state["optimizer"])
        self.scaler.load_state_dict(state["scaler"])


class Checkpoint:
    """The latest saved state of the run identified by `key`, in the cache directory."""

    def __init__(self, key: str) -> None:
        self._path = get_cache_directory() / "checkpoints" / key / "state.pt"
        self._next_save_time = time.monotonic() + CHECKPOINT_INTERVAL_SECONDS

    def is_due(self) -> bool:
        """Return whether the checkpoint interval has elapsed."""
        return time.monotonic() >= self._next_save_time

    def load(self) -> dict[str, Any] | None:
        """Return the saved state, or None if it is missing or corrupt."""
        try:
            state: dict[str, Any] = torch.load(self._path, map_location="cpu", weights_only=True)
        except OSError, RuntimeError, EOFError, pickle.UnpicklingError:
            return None
        return state

    def save(self, state: dict[str, Any]) -> None:
        """Write `state` atomically, and evict checkpoints beyond `MAX_CHECKPOINTS`."""
        start = time.monotonic()
        with write_atomically(self._path) as temporary_path, temporary_path.open("wb") as stream:
            try:
                torch.save(state, stream)
            except RuntimeError as error:  # torch's cleanup masks the OSError of a full filesystem
                raise error.__context__ or error from None
        directories = sorted(self._path.parents[1].iterdir(), key=lambda path: path.stat().st_mtime)
        for directory in directories[:-MAX_CHECKPOINTS]:
            shutil.rmtree(directory, ignore_errors=True)
        end = time.monotonic()
        backoff = max((end - start) / QUICK_SAVE_SECONDS, 1)
        self._next_save_time = end + CHECKPOINT_INTERVAL_SECONDS * backoff

    def discard(self) -> None:
        """Delete the checkpoint."""
        shutil.rmtree(self._path.parent, ignore_errors=True)


def _iterate_batches[Example](
    examples: Sequence[Example], batch_size: int, epochs: int, seed: int
) -> Iterator[list[Example]]:
    rng = random.Random(seed)
    for _ in range(epochs):
        yield from split_into_chunks(rng.sample(examples, len(examples)), batch_size)


def _get_rate_multiplier(step: int, step_count: int, warmup: float) -> float:
    """Return the learning-rate multiplier at `step`: linear warmup, then linear decay to 0."""
    warmup_steps = round(warmup * step_count if warmup < 1 else warmup)
    if step < warmup_steps:
        return (step + 1) / warmup_steps
    return (step_count - step) / (step_count - warmup_steps)


@torch.no_grad()
def _finish_epoch(trainer: Trainer[Any], state: _TrainingState, epoch_steps: int) -> None:
    """Score the model on dev, extend the curve, and copy the weights if they are the best."""
    task, weights = trainer.task, trainer.weights
    if not math.isfinite(state.epoch_loss):
        raise ModelError(f"{task.name}: the loss is {state.epoch_loss}. Lower learning_rate.")
    task.model.eval()
    trainer.optimizer.zero_grad()
    score = task.score_dev()
    if all(score >= entry["dev"] for entry in state.curve):
        state.best_weights = {name: weight.to("cpu", copy=True) for name, weight in weights.items()}
    loss = round(state.epoch_loss / epoch_steps, 5)
    state.curve.append({"epoch": len(state.curve) + 1, "loss": loss, "dev": score})
    state.epoch_loss = 0.0


@torch.no_grad()
def _update_average(
    average: dict[str, Tensor], weights: dict[str, nn.Parameter], rate: float
) -> None:
    for name, weight in weights.items():
        previous = average[name].to(weight.device) if name in average else weight.clone()
        average[name] = previous.lerp_(weight, rate)


@torch.no_grad()
def _load_best_weights(task: TrainingTask[Any], state: _TrainingState) -> None:
    """Load the moving average if it outscores every epoch on dev, otherwise the best epoch."""
    if state.average_weights:
        task.model.load_state_dict(state.average_weights, strict=False)
        if task.score_dev() > max(entry["dev"] for entry in state.curve):
            return
    task.model.load_state_dict(state.best_weights, strict=False)
