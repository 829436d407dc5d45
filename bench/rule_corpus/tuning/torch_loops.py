"""Plain PyTorch loops on scikit-learn's data. Model-written."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from cases import faulty, healthy
from sklearn import datasets
from torch import Tensor, nn
from torch.optim import SGD, Adam, AdamW, RMSprop
from torch.utils.data import DataLoader, TensorDataset

Rows = tuple[Tensor, Tensor]


def table(name: str = "digits", scaled: bool = True) -> Rows:
    x, y = map(torch.tensor, getattr(datasets, f"load_{name}")(return_X_y=True))
    x = (x - x.mean(0)) / (x.std(0) + 0.1 * x.std(0).mean()) if scaled else x
    if name == "diabetes":
        y = ((y - y.mean()) / y.std()).float()[:, None]
    return x.float(), y


def changed(change: Callable[[Tensor, Tensor], Rows]) -> Callable[[], Rows]:
    return lambda: change(*table())


def mlp(
    *widths: int,
    activation: Any = nn.ReLU,
    dropout: float = 0,
    std: float | None = None,
    bias: float | None = None,
) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths or (64, 64, 64, 64, 10)):
        layers += [linear := nn.Linear(inputs, outputs), activation(), nn.Dropout(dropout)]
        if std is not None:
            nn.init.normal_(linear.weight, std=std)
        if bias is not None:
            nn.init.constant_(linear.bias, bias)
    return nn.Sequential(*layers[:-2])


def cnn(norm: Any = nn.Identity) -> nn.Module:
    return nn.Sequential(
        nn.Unflatten(1, (1, 8, 8)),
        nn.Conv2d(1, 8, 3),
        norm(8),
        nn.ReLU(),
        nn.Conv2d(8, 16, 3),
        norm(16),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(256, 10),
    )


class Reader(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(8, 32, batch_first=True), nn.Linear(32, 10)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(x.view(-1, 8, 8))[0][:, -1])


class Adapted(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.base = mlp().requires_grad_(False)
        self.down, self.up = nn.Linear(64, 8, bias=False), nn.Linear(8, 10, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.base(x) + self.up(self.down(x))


def frozen_body() -> nn.Module:
    model = mlp(64, 128, 10)
    model[0].requires_grad_(False)
    return model


def fit(
    make: Callable[[], nn.Module] = mlp,
    data: Callable[[], Rows] = table,
    optimizer: Any = Adam,
    lr: float = 3e-3,
    epochs: int = 4,
    batch: int = 32,
    rows: int | None = None,
    criterion: Any = nn.CrossEntropyLoss,
    schedule: Callable[[float], float] = lambda _: 1,
    accumulate: int = 1,
    autocast: bool = False,
    scores_training: int = 0,
    leaked: int = 0,
    sign: int = 1,
    omit: str = "",
    seed: int = 0,
) -> None:
    torch.manual_seed(seed)
    x, y = data()
    held, kept = torch.randperm(len(x)).tensor_split([len(x) // 5])
    held, kept = torch.cat([held, kept[:leaked]]), kept[:rows]
    training = DataLoader(TensorDataset(x[kept], y[kept]), batch, shuffle=True)
    validation = DataLoader(TensorDataset(x[held], y[held]), 64)
    model, loss_of = make(), criterion()
    updater = optimizer(list(model.parameters())[: -2 if omit == "head" else None], lr=lr)
    steps = epochs * len(training) / accumulate
    scheduler = torch.optim.lr_scheduler.LambdaLR(updater, lambda step: schedule(step / steps))
    for _ in range(epochs):
        model.train()
        for number, (inputs, labels) in enumerate(training, 1):
            with torch.autocast("cpu", enabled=autocast):
                loss = loss_of(model(inputs), labels)
            (sign * loss / accumulate).backward()
            if number % accumulate == 0:
                if omit != "step":
                    updater.step()
                    scheduler.step()
                if omit != "zero_grad":
                    updater.zero_grad()
        model.train(omit == "eval")
        with torch.no_grad():
            for loader, batches in [(training, scores_training), (validation, len(validation))]:
                for _, (inputs, labels) in zip(range(batches), loader, strict=False):
                    loss_of(model(inputs), labels)


def cosine(done: float) -> float:
    return min(done / 0.3, (1 + float(torch.tensor(torch.pi * done).cos())) / 2)


def with_nan(x: Tensor, y: Tensor) -> Rows:
    x[::400, 5] = torch.nan
    return x, y


def noisy_labels(share: float) -> Callable[[], Rows]:
    return changed(lambda x, y: (x, torch.where(torch.rand(len(y)) < share, torch.randint_like(y, 10), y)))


momentum = partial(SGD, momentum=0.9)
normed_cnn = partial(cnn, nn.BatchNorm2d)
regress = partial(
    fit, lambda: mlp(10, 32, 32, 1), data=partial(table, "diabetes"), criterion=nn.MSELoss, epochs=10
)
rare_nines = changed(lambda x, y: (x, (y == 9).long() * (torch.arange(len(y)) % 10 > 0)))
cancer = partial(table, "breast_cancer")

healthy("mlp_adam", fit)
healthy("mlp_sgd_slow", lambda: fit(optimizer=SGD, lr=0.05, epochs=6, seed=1))
healthy("mlp_batches_of_4", lambda: fit(lambda: mlp(64, 32, 10, dropout=0.3), batch=4, epochs=1, seed=2))
healthy("mlp_cosine_warm_up", lambda: fit(optimizer=AdamW, schedule=cosine, seed=3))
healthy("mlp_accumulation_autocast", lambda: fit(accumulate=3, batch=16, autocast=True, epochs=3))
healthy("mlp_plateau", lambda: fit(lambda: mlp(30, 16, 2), cancer, momentum, 0.02, epochs=20))
healthy("mlp_mild_overfit", lambda: fit(data=noisy_labels(0.15), epochs=7, lr=2e-3, seed=4))
healthy("mlp_imbalance_learnt", lambda: fit(lambda: mlp(64, 32, 2), rare_nines, epochs=6))
healthy("mlp_scores_training_set", lambda: fit(scores_training=1000))
healthy("mlp_scores_some_training", lambda: fit(scores_training=4, seed=5))
healthy("mlp_deep_default", lambda: fit(lambda: mlp(64, *[32] * 8, 10), epochs=6))
healthy("mlp_deeper_default", lambda: fit(lambda: mlp(64, *[64] * 11, 10), lr=1e-3, epochs=6, seed=6))
healthy("mlp_brisk_rate", lambda: fit(data=noisy_labels(0.3), lr=0.02, epochs=3, seed=7))
healthy("mlp_tanh_rmsprop", lambda: fit(lambda: mlp(activation=nn.Tanh), optimizer=RMSprop))
healthy(
    "mlp_sigmoid_wine",
    lambda: fit(lambda: mlp(13, 16, 3, activation=nn.Sigmoid), partial(table, "wine"), lr=0.02, epochs=20),
)
healthy("frozen_body", lambda: fit(frozen_body))
healthy("adapter_zero_init", lambda: fit(Adapted, schedule=cosine))
healthy("cnn", lambda: fit(cnn, optimizer=momentum, lr=0.03, epochs=3))
healthy("cnn_batch_norm", lambda: fit(normed_cnn, epochs=3, seed=8))
healthy("lstm", lambda: fit(Reader, lr=0.01))
healthy("regression", regress)
healthy("regression_small_batches", lambda: regress(batch=4, epochs=3, seed=3))
healthy(
    "regression_raw_targets",
    lambda: regress(data=lambda: (table("diabetes")[0], 150 + 77 * table("diabetes")[1]), lr=0.01, epochs=20),
)
healthy(
    "mlp_few_rows",
    lambda: fit(
        lambda: mlp(4, 16, 16, 3), partial(table, "iris", False), lr=0.02, epochs=50, batch=16, seed=2
    ),
)
healthy("mlp_long_plateau", lambda: fit(lambda: mlp(30, 64, 64, 2), cancer, lr=0.01, epochs=20, seed=9))
healthy("mlp_narrow_deep", lambda: fit(lambda: mlp(30, *[8] * 6, 2), cancer, lr=0.01, epochs=10, seed=1))
healthy("mlp_bottleneck", lambda: fit(lambda: mlp(64, 128, 4, 128, 10), epochs=5, seed=2))
healthy("mlp_shifted_inputs", lambda: fit(data=changed(lambda x, y: ((x + 1) / 10, y)), lr=0.01, epochs=5))
healthy(
    "adapter_slow_warm_up", lambda: fit(Adapted, optimizer=momentum, lr=0.05, schedule=lambda done: done**2)
)
healthy(
    "mlp_raw_inputs",
    lambda: fit(lambda: mlp(30, 32, 16, 2), partial(table, "breast_cancer", False), epochs=12),
)
healthy(
    "mlp_tanh_raw_pixels",
    lambda: fit(lambda: mlp(64, 32, 10, activation=nn.Tanh), partial(table, "digits", False), lr=0.01),
)
healthy(
    "regression_linear_plateau",
    lambda: fit(lambda: mlp(10, 1), partial(table, "diabetes"), SGD, 0.05, 12, 16, criterion=nn.MSELoss),
)

faulty("nan_in_data", "ExplodingTensor", lambda: fit(data=changed(with_nan), epochs=2))
faulty("regression_diverges", "ExplodingTensor", lambda: regress(optimizer=SGD, lr=3))
faulty("no_zero_grad", "GradientsNotZeroed", lambda: fit(Reader, omit="zero_grad", epochs=2))
faulty("no_step", "LossNotDecreasing WeightUpdateRatio", lambda: fit(cnn, omit="step", epochs=2))
faulty("head_not_optimised", "MissingFromOptimizer", lambda: fit(omit="head", epochs=2))
faulty("no_eval_mode", "EvaluationInTrainingMode", lambda: fit(normed_cnn, omit="eval", epochs=2))
faulty("leak", "ValidationLeak", lambda: fit(leaked=150))
faulty(
    "deep_sigmoid",
    "VanishingGradient",
    lambda: fit(lambda: mlp(64, *[32] * 9, 10, activation=nn.Sigmoid), optimizer=SGD, lr=0.1),
)
faulty("negative_biases", "DeadRelu", lambda: fit(lambda: mlp(bias=-2), optimizer=momentum, lr=0.03))
faulty("rate_kills_relus", "DeadRelu", lambda: fit(lr=0.2))
faulty(
    "raw_inputs_into_tanh",
    "SaturatedActivation",
    lambda: fit(
        lambda: mlp(30, 32, 2, activation=nn.Tanh), partial(table, "breast_cancer", False), SGD, 0.01, 8
    ),
)
faulty(
    "large_weights_into_sigmoid",
    "SaturatedActivation",
    lambda: fit(lambda: mlp(activation=nn.Sigmoid, std=10), optimizer=SGD, lr=0.01),
)
faulty(
    "fails_late",
    "LossNotDecreasing",
    lambda: fit(optimizer=momentum, lr=0.05, schedule=lambda done: 1 if done < 0.7 else 20),
)
faulty(
    "validates_on_training_rows",
    "ValidationLeak",
    lambda: fit(data=changed(lambda x, y: (x[:400].repeat(4, 1), y[:400].repeat(4)))),
)
faulty("zero_init", "PoorWeightInitialization", lambda: fit(lambda: mlp(std=0), epochs=2))
faulty(
    "unit_normal_init", "PoorWeightInitialization", lambda: fit(lambda: mlp(64, 48, 48, 10, std=1), epochs=2)
)
faulty(
    "tiny_init",
    "PoorWeightInitialization",
    lambda: fit(lambda: mlp(activation=nn.Tanh, std=1e-3, bias=0), optimizer=SGD, lr=0.05, epochs=2),
)
faulty("rate_far_too_low", "WeightUpdateRatio", lambda: fit(optimizer=SGD, lr=1e-10, epochs=2))
faulty("rate_too_low", "LossNotDecreasing", lambda: fit(cnn, lr=1e-6))
faulty("rate_far_too_high", "WeightUpdateRatio", lambda: fit(Reader, lr=3, epochs=2))
faulty("shuffled_labels", "LossNotDecreasing", lambda: fit(data=noisy_labels(1), lr=1e-3))
faulty("wrong_sign", "LossNotDecreasing", lambda: fit(sign=-1, lr=3e-4, epochs=2))
faulty("memorises", "Overfit", lambda: fit(data=noisy_labels(0.3), rows=128, epochs=40))
faulty("regression_memorises", "Overfit", lambda: regress(rows=48, epochs=80, lr=0.01))
faulty(
    "collapse_on_majority",
    "CollapsedPredictions",
    lambda: fit(lambda: mlp(64, 32, 2), rare_nines, partial(SGD, weight_decay=0.5), 0.05),
)
faulty("some_negative_biases", "DeadRelu", lambda: fit(lambda: mlp(bias=-0.5), optimizer=SGD, lr=0.02))
faulty(
    "rate_kills_most_relus",
    "DeadRelu",
    lambda: fit(lambda: mlp(64, 64, 64, 10), changed(lambda x, y: (x + 1, y)), lr=0.1),
)
