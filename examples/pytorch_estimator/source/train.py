"""A bag-of-words classifier."""

import argparse
import csv
import os
import re
import zlib
from pathlib import Path

import torch

BUCKETS = 4096
LABELS = ["negative", "neutral", "positive"]


def read(channel: str) -> tuple[torch.Tensor, torch.Tensor]:
    with open(Path(os.environ[f"SM_CHANNEL_{channel}"], "reviews.csv"), newline="") as file:
        rows = list(csv.DictReader(file))
    features = torch.zeros(len(rows), BUCKETS)
    for index, row in enumerate(rows):
        features[
            index, [zlib.crc32(word.encode()) % BUCKETS for word in re.findall(r"\w+", row["review"].lower())]
        ] = 1
    return features, torch.tensor([LABELS.index(row["sentiment"]) for row in rows])


parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int)
parser.add_argument("--learning-rate", type=float)
options = parser.parse_args()

(features, labels), (held_features, held_labels) = read("TRAIN"), read("VALIDATION")
torch.manual_seed(0)
model = torch.nn.Linear(BUCKETS, len(LABELS))
optimizer = torch.optim.Adam(model.parameters(), options.learning_rate)
for epoch in range(options.epochs):
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(features), labels)
    loss.backward()
    optimizer.step()
    accuracy = (model(held_features).argmax(1) == held_labels).float().mean()
    print(f"epoch={epoch} train_loss={loss:.4f} val_acc={accuracy:.4f}")
torch.save(model.state_dict(), Path(os.environ["SM_MODEL_DIR"], "model.pth"))
