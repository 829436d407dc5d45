import argparse
import csv
import os
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--label")
label = parser.parse_args().label

with open(Path(os.environ["SM_CHANNEL_TRAIN"], "reviews.csv"), newline="") as file:
    matches = [row["sentiment"] == label for row in csv.DictReader(file)]
report = f"{sum(matches)} of {len(matches)} reviews are {label}"
print(report)
Path(os.environ["SM_MODEL_DIR"], "report.txt").write_text(report)
