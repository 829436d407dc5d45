"""A generated log of a shop's visitors, whose labels depend on the row before."""

import csv
import random
from datetime import datetime, timedelta

from harness import clary

COLUMNS = ["visitor", "at", "page", "amount", "bought", "spent", "stayed"]
INPUTS = COLUMNS[:4]
NAMING = ["--entity-column", "visitor", "--time-column", "at"]
SMALL = ["--hidden-size", 32, "--layers", 1, "--window", 3]


def visits(visitors, seed=0):
    """A visitor buys after the cart, and spends twice the amount before."""
    chance = random.Random(seed)
    rows = []
    for visitor in range(visitors):
        at = datetime(2024, 1, 1) + timedelta(minutes=chance.randrange(200_000))
        before = {"page": "home", "amount": 0}
        for _ in range(chance.randint(1, 12)):
            at += timedelta(minutes=chance.randint(1, 600))
            row = {
                "visitor": f"v{visitor:05}",
                "at": at,
                "page": chance.choice(["home", "search", "cart"]),
                "amount": round(chance.uniform(0, 2000), 2),
                "bought": before["page"] == "cart",
                "spent": round(2 * before["amount"], 2),
                "stayed": chance.choice([None, 1.5, 3.5]),
            }
            rows.append(before := row)
    return rows


def write_csv(path, rows, title="", encoding="utf-8", **dialect):
    with open(path, "w", newline="", encoding=encoding) as file:
        file.write(title)
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def records(rows):
    return [{name: str(row[name]) if name == "at" else row[name] for name in INPUTS} for row in rows]


def train_table(file, output, *options):
    return clary("train", "--train", file, "--output", output, *options).stderr
