"""Plain PyTorch loops."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from cases import faulty, healthy
from real_data import Split, air, bundled, review_tokens
from torch import nn, optim
from torch.utils.data import DataLoader, TensorDataset

digits = partial(bundled, "digits")
cancer = partial(bundled, "breast_cancer")


def fit(
    build: Callable[[], Any],
    load: Callable[[], Split],
    optimiser: Callable[[Any], Any] = lambda model: optim.Adam(model.parameters(), 2e-3),
    epochs: int = 8,
    batch: int = 32,
    seed: int = 0,
    criterion: Any = None,
    schedule: Any = None,
    clip: float = 0,
    zero_grad: bool = True,
    use_eval: bool = True,
    take_step: bool = True,
    accumulate: int = 1,
    bf16: bool = False,
) -> None:
    torch.manual_seed(seed)
    x, held_x, y, held_y = map(torch.as_tensor, load())
    model = build()
    criterion = criterion or (nn.MSELoss() if y.is_floating_point() else nn.CrossEntropyLoss())
    train = DataLoader(TensorDataset(x, y), batch, shuffle=True)
    validation = DataLoader(TensorDataset(held_x, held_y), 128)
    updater = optimiser(model)
    scheduler = schedule and schedule(updater, epochs * len(train))
    for epoch in range(epochs):
        model.train()
        total = 0.0
        for index, (inputs, targets) in enumerate(train):
            with torch.autocast("cpu", enabled=bf16):
                loss = criterion(model(inputs), targets)
            (loss / accumulate).backward()
            total += loss.item() * len(inputs)
            if (index + 1) % accumulate and index + 1 < len(train):
                continue
            if clip:
                nn.utils.clip_grad_norm_(model.parameters(), clip)
            if take_step:
                updater.step()
            if zero_grad:
                updater.zero_grad()
            if scheduler:
                scheduler.step()
        if use_eval:
            model.eval()
        held_total, guesses = 0.0, []
        with torch.no_grad():
            for inputs, targets in validation:
                outputs = model(inputs)
                held_total += criterion(outputs, targets).item() * len(inputs)
                guesses.append(outputs.argmax(1) if outputs.shape[1] > 1 else (outputs[:, 0] > 0).long())
        line = f"epoch {epoch} loss {total / len(x):.4f} validation {held_total / len(held_x):.4f}"
        if not isinstance(criterion, nn.MSELoss | nn.HuberLoss):
            guess = torch.cat(guesses)
            line += (
                f" accuracy {(guess == held_y.flatten()).float().mean():.3f} classes {len(guess.unique())}"
            )
        print(line)


def mlp(*widths: int, activation: Any = nn.ReLU, dropout: float = 0, init: Any = None) -> Callable[[], Any]:
    def build() -> Any:
        layers: list[Any] = []
        for inputs, outputs in zip(widths[:-2], widths[1:-1], strict=True):
            layers += [nn.Linear(inputs, outputs), activation()] + ([nn.Dropout(dropout)] if dropout else [])
        model = nn.Sequential(*layers, nn.Linear(*widths[-2:]))
        for layer in model:
            if init and isinstance(layer, nn.Linear):
                init(layer)
        return model

    return build


def cnn() -> Any:
    return nn.Sequential(
        nn.Unflatten(1, (1, 8, 8)),
        nn.Conv2d(1, 8, 3, padding=1),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(0.2),
        nn.Linear(256, 10),
    )


class RowReader(nn.Module):
    def __init__(self, cell: Any) -> None:
        super().__init__()
        self.rnn = cell(8, 48, batch_first=True)
        self.head = nn.Linear(48, 10)

    def forward(self, x: Any) -> Any:
        return self.head(self.rnn(x.view(-1, 8, 8))[0][:, -1])


class Bag(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.EmbeddingBag(1000, 24, padding_idx=0)
        self.head = nn.Linear(24, 2)

    def forward(self, x: Any) -> Any:
        return self.head(self.words(x))


class Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Linear(64, 48)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(48), mlp(48, 96, 48, activation=nn.GELU)()) for _ in range(3)
        )
        self.head = nn.Linear(48, 10)

    def forward(self, x: Any) -> Any:
        x = self.stem(x)
        for block in self.blocks:
            x = x + block(x)
        return self.head(x)


def using(kind: Any, rate: float, **options: Any) -> Callable[[Any], Any]:
    return lambda model: kind(model.parameters(), rate, **options)


def frozen_features() -> Any:
    model = mlp(64, 256, 10)()
    model[0].requires_grad_(False)
    return model


def head_replaced_late(model: Any) -> Any:
    updater = optim.Adam(model.parameters(), 2e-3)
    model[-1] = nn.Linear(256, 10)
    return updater


def reconstruction() -> Split:
    return digits()[:2] * 2


def binary_cancer() -> Split:
    x, held_x, *labels = cancer()
    return [x, held_x, *(y.astype("float32")[:, None] for y in labels)]


def labels_shuffled_apart() -> Split:
    x, held_x, y, held_y = digits()
    return [x, held_x, np.random.RandomState(1).permutation(y), held_y]


def few_reviews() -> Split:
    x, held_x, y, held_y = review_tokens()
    return [x[:160], held_x[:256], y[:160], held_y[:256]]


def rare_recommendations() -> Split:
    x, held_x, y, held_y = review_tokens()
    keep = (y == 0) | (np.arange(len(y)) % 30 == 0)
    return [x[keep], held_x, y[keep], held_y]


def pixels_cast_to_integers() -> Split:
    x, held_x, y, held_y = digits(scale=False)
    return [*((pixels.astype("int64") // 255).astype("float32") for pixels in (x, held_x)), y, held_y]


def kaiming(layer: Any) -> None:
    nn.init.kaiming_normal_(layer.weight)
    nn.init.zeros_(layer.bias)


def constant(layer: Any) -> None:
    nn.init.constant_(layer.weight, 0.02)
    nn.init.zeros_(layer.bias)


def one_cycle(updater: Any, steps: int) -> Any:
    return optim.lr_scheduler.OneCycleLR(updater, 0.1, total_steps=steps)


def good(name: str, *arguments: Any, **options: Any) -> None:
    healthy(f"torch_{name}", partial(fit, *arguments, **options))


def bad(name: str, rules: str, *arguments: Any, **options: Any) -> None:
    faulty(f"torch_{name}", rules, partial(fit, *arguments, **options))


good("mlp_dropout", mlp(64, 128, 64, 10, dropout=0.2), digits, seed=11)
good(
    "mlp_kaiming_nesterov",
    mlp(64, 96, 96, 96, 10, init=kaiming),
    digits,
    using(optim.SGD, 0.02, momentum=0.9, nesterov=True),
    seed=12,
)
good(
    "mlp_tanh_wine",
    mlp(13, 24, 3, activation=nn.Tanh),
    partial(bundled, "wine"),
    using(optim.RMSprop, 2e-3),
    epochs=15,
    batch=16,
    seed=13,
)
good(
    "logistic_cancer",
    mlp(30, 1),
    binary_cancer,
    using(optim.SGD, 0.05),
    epochs=15,
    criterion=nn.BCEWithLogitsLoss(),
    seed=14,
)
good(
    "cnn_one_cycle",
    cnn,
    digits,
    using(optim.SGD, 0.1, momentum=0.9, weight_decay=5e-4),
    epochs=5,
    schedule=one_cycle,
    seed=15,
)
good("cnn_accumulation", cnn, digits, using(optim.AdamW, 2e-3), epochs=4, batch=16, accumulate=4, seed=16)
good("lstm_clipped", partial(RowReader, nn.LSTM), digits, using(optim.Adam, 5e-3), clip=1, seed=17)
good(
    "gru_cosine",
    partial(RowReader, nn.GRU),
    digits,
    using(optim.AdamW, 1e-2),
    epochs=6,
    schedule=optim.lr_scheduler.CosineAnnealingLR,
    seed=18,
)
good("bag_reviews", Bag, review_tokens, using(optim.Adam, 5e-3), epochs=5, batch=64, seed=19)
good(
    "autoencoder",
    lambda: nn.Sequential(mlp(64, 48, 12, 48, 64)(), nn.Sigmoid()),
    reconstruction,
    epochs=10,
    seed=20,
)
good("air_huber", mlp(9, 64, 32, 1, activation=nn.SiLU), air, criterion=nn.HuberLoss(), batch=64, seed=21)
good(
    "diabetes_raw_target",
    mlp(10, 32, 1),
    partial(bundled, "diabetes"),
    using(optim.Adam, 1e-2),
    epochs=30,
    seed=22,
)
good(
    "residual_smoothing",
    Residual,
    digits,
    using(optim.AdamW, 1e-3),
    epochs=5,
    criterion=nn.CrossEntropyLoss(label_smoothing=0.1),
    seed=23,
)
good(
    "frozen_features", frozen_features, digits, lambda model: optim.Adam(model[2].parameters(), 1e-2), seed=24
)
good(
    "mlp_bf16",
    mlp(64, 64, 10, activation=nn.LeakyReLU),
    digits,
    using(optim.Adagrad, 0.05),
    epochs=5,
    bf16=True,
    seed=25,
)

bad(
    "unscaled_regression",
    "ExplodingTensor",
    mlp(9, 1),
    partial(air, scale=False),
    using(optim.SGD, 1e-3),
    epochs=2,
    seed=31,
)
bad("missing_readings", "ExplodingTensor", mlp(9, 32, 1), partial(air, drop_missing=False), epochs=2, seed=32)
bad(
    "deep_sigmoid",
    "VanishingGradient",
    mlp(64, *[32] * 12, 10, activation=nn.Sigmoid),
    digits,
    using(optim.SGD, 0.05),
    epochs=5,
    seed=33,
)
bad("tiny_rate", "WeightUpdateRatio", cnn, digits, using(optim.SGD, 1e-7), epochs=4, seed=34)
bad("huge_rate", "WeightUpdateRatio", Residual, digits, using(optim.AdamW, 1.0), epochs=4, seed=35)
bad(
    "constant_weights",
    "PoorWeightInitialization",
    mlp(64, 64, 64, 10, init=constant),
    digits,
    using(optim.SGD, 0.05),
    epochs=5,
    seed=36,
)
bad(
    "unit_normal_weights",
    "PoorWeightInitialization",
    mlp(64, *[128] * 4, 10, init=lambda layer: nn.init.normal_(layer.weight)),
    digits,
    epochs=4,
    seed=37,
)
bad(
    "negative_biases",
    "DeadRelu",
    mlp(64, 64, 64, 10, init=lambda layer: nn.init.constant_(layer.bias, -1)),
    digits,
    epochs=5,
    seed=38,
)
bad(
    "relu_killed_by_rate",
    "DeadRelu WeightUpdateRatio",
    mlp(64, 128, 128, 10),
    digits,
    using(optim.Adam, 0.3),
    epochs=5,
    seed=39,
)
bad(
    "tanh_unscaled",
    "SaturatedActivation",
    mlp(30, 32, 16, 2, activation=nn.Tanh),
    partial(cancer, scale=False),
    epochs=12,
    seed=40,
)
bad(
    "labels_shuffled",
    "LossNotDecreasing",
    mlp(64, 32, 10),
    labels_shuffled_apart,
    using(optim.SGD, 0.05),
    seed=41,
)
bad(
    "step_forgotten",
    "LossNotDecreasing WeightUpdateRatio",
    partial(RowReader, nn.GRU),
    digits,
    epochs=5,
    take_step=False,
    seed=42,
)
bad(
    "few_reviews",
    "Overfit",
    lambda: nn.Sequential(nn.Embedding(1000, 16), nn.Flatten(), mlp(640, 64, 2)()),
    few_reviews,
    epochs=30,
    batch=16,
    seed=43,
)
bad("rare_class", "CollapsedPredictions", Bag, rare_recommendations, epochs=5, seed=44)
bad("pixels_floored", "AllZero", mlp(64, 64, 10), pixels_cast_to_integers, epochs=4, seed=45)
bad("head_replaced_late", "MissingFromOptimizer", cnn, digits, head_replaced_late, epochs=4, seed=46)
bad(
    "embedding_left_out",
    "MissingFromOptimizer",
    Bag,
    review_tokens,
    lambda model: optim.Adam(model.head.parameters(), 5e-3),
    epochs=4,
    batch=64,
    seed=47,
)
bad(
    "lstm_never_zeroed",
    "GradientsNotZeroed",
    partial(RowReader, nn.LSTM),
    digits,
    epochs=4,
    zero_grad=False,
    seed=48,
)
bad(
    "never_zeroed_clipped",
    "GradientsNotZeroed",
    mlp(9, 32, 1),
    air,
    using(optim.SGD, 0.01),
    epochs=3,
    clip=1,
    zero_grad=False,
    seed=49,
)
bad("eval_forgotten", "EvaluationInTrainingMode", cnn, digits, epochs=4, use_eval=False, seed=50)
