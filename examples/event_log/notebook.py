"""TabBERT as a built-in algorithm: pre-trained on visits, fine-tuned, deployed and run in a batch."""

import json
import random
from datetime import datetime, timedelta

import sagemaker
from sagemaker.deserializers import JSONDeserializer
from sagemaker.estimator import Estimator
from sagemaker.s3 import S3Downloader
from sagemaker.serializers import JSONSerializer

# A made-up log, in which a visitor buys on the page after the cart.
chance = random.Random(0)
lines = ["visitor,at,page,seconds,bought"]
for visitor in range(500):
    at, page = datetime(2024, 1, 1) + timedelta(hours=chance.randrange(2000)), "home"
    for _ in range(chance.randint(1, 12)):
        bought, page = page == "cart", chance.choice(["home", "search", "product", "cart"])
        at += timedelta(seconds=chance.randint(5, 600))
        lines.append(f"v{visitor},{at},{page},{chance.randint(1, 300)},{bought}")

session = sagemaker.Session()
bucket = session.default_bucket()
log = session.upload_string_as_file_body("\n".join(lines), bucket, "visits/log.csv")


def job(**hyperparameters: object) -> Estimator:
    return Estimator(
        "clary", sagemaker.get_execution_role(), 1, "ml.c5.xlarge", hyperparameters=hyperparameters
    )


pretraining = job(
    task="table-pretraining", entity_column="visitor", time_column="at", label_column="bought", epochs=3
)
pretraining.fit({"train": log})
fine_tuning = job(task="table-classification")
fine_tuning.fit({"train": log, "model": pretraining.model_data})
print(fine_tuning.training_job_analytics.dataframe())

requests = [
    {
        "records": [
            {"at": "2024-05-01 10:00:00", "page": page, "seconds": 40},
            {"at": "2024-05-01 10:02:00", "page": "a page that is new", "seconds": None},
        ]
    }
    for page in ["cart", "search"]
]
predictor = fine_tuning.deploy(
    1, "ml.c5.xlarge", serializer=JSONSerializer(), deserializer=JSONDeserializer()
)
print("endpoint:", [predictor.predict(request)["predicted_label"] for request in requests])
predictor.delete_endpoint()

batch = session.upload_string_as_file_body("\n".join(map(json.dumps, requests)), bucket, "visits/batch.jsonl")
transformer = fine_tuning.transformer(1, "ml.c5.xlarge")
transformer.transform(batch, content_type="application/jsonlines", split_type="Line", logs=False)
answers = S3Downloader.read_file(f"{transformer.output_path}/batch.jsonl.out").splitlines()
print("batch:", [json.loads(answer)["predicted_label"] for answer in answers])
