from slugify import slugify


def score(records: list[dict[str, str]], weights: dict[str, float]) -> float:
    return sum(weights.get(slugify(record["page"]), 0) for record in records)
