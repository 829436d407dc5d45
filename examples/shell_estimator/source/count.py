import argparse

from toolbox.words import most_used

parser = argparse.ArgumentParser()
parser.add_argument("--data")
parser.add_argument("--title")
parser.add_argument("--top", type=int)
options = parser.parse_args()
print(f"{options.title}: {most_used(options.data, options.top)}")
