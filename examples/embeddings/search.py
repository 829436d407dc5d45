"""Finds reviews with the openai client's embeddings, then reranks the nearest.

clary serve sentence-transformers/all-MiniLM-L6-v2 cross-encoder/ms-marco-MiniLM-L6-v2
python examples/embeddings/search.py http://127.0.0.1:8080 "How long does the battery last?"
"""

import csv
import json
import sys
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
from openai import OpenAI

url, query = sys.argv[1:]
with (Path(__file__).parents[1] / "reviews.csv").open() as file:
    reviews = [row["review"] for row in csv.DictReader(file)]

# The client insists on a key, which the server does not read.
client = OpenAI(base_url=f"{url}/v1", api_key="unused")
answer = client.embeddings.create(model="all-MiniLM-L6-v2", input=[query, *reviews])
vectors = np.array([item.embedding for item in answer.data])
nearest = [reviews[index] for index in np.argsort(-vectors[1:] @ vectors[0])[:20]]

body = {"model": "ms-marco-MiniLM-L6-v2", "query": query, "documents": nearest, "top_n": 3}
request = Request(f"{url}/rerank", json.dumps(body).encode(), {"Content-Type": "application/json"})
with urlopen(request) as response:
    for result in json.load(response)["results"]:
        print(f"{result['relevance_score']:6.2f}  {nearest[result['index']]}")
