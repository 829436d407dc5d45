import csv
from collections import Counter


def most_used(path: str, count: int) -> list[str]:
    with open(path, newline="") as file:
        words = Counter(word for row in csv.DictReader(file) for word in row["review"].lower().split())
    return [word for word, _ in words.most_common(count)]
