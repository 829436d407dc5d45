"""The int8 forward pass of dslim/bert-base-NER beside OpenVINO's, quantised by NNCF.

A token classifier runs every layer on every token, so both sides do the same arithmetic. OpenVINO gets
a model compiled for each exact shape, with no attention mask, and the faster of two settings for its
float layers. The sides take turns; a figure is the median of the rounds' medians.
"""

import statistics
import subprocess
import time
from typing import Any

import common

# isort: split
import nncf
import numpy as np
import openvino as ov
import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

MODEL = "dslim/bert-base-NER"
TEXT = common.DATA / "ner/wnut17/train.conll"
SHAPES = [(1, 24), (1, 128), (1, 512), (16, 32)]
ROUNDS = 7
SECONDS = 1.0


class Logits(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModelForTokenClassification.from_pretrained(MODEL).eval()

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=ids).logits


def openvino_int8() -> Any:
    path = common.WORK / "ner-openvino.xml"
    if not path.exists():
        tokenizer = AutoTokenizer.from_pretrained(MODEL)
        blocks = TEXT.read_text().split("\n\n")[:200]
        texts = [" ".join(line.split("\t")[0] for line in block.splitlines()) for block in blocks]
        samples = nncf.Dataset([np.array([tokenizer(text).input_ids]) for text in texts])
        model = ov.convert_model(Logits(), example_input=torch.ones(2, 24, dtype=torch.long))
        quantized = nncf.quantize(
            model, samples, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(texts)
        )
        ov.save_model(quantized, path, compress_to_fp16=False)
    return ov.Core().read_model(path)


def time_openvino(request: Any) -> float:
    times: list[float] = []
    while sum(times) < SECONDS or len(times) < 3:
        start = time.perf_counter()
        request.infer(share_outputs=True)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def openvino_requests(model: Any, shape: tuple[int, int]) -> list[Any]:
    model.reshape(list(shape))
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": common.CORES}
    requests = []
    for floats in [{}, {"INFERENCE_PRECISION_HINT": "f32"}]:
        request = ov.Core().compile_model(model, "CPU", settings | floats).create_infer_request()
        request.set_input_tensor(ov.Tensor(np.random.default_rng(0).integers(1000, 20000, shape)))
        requests.append(request)
    return requests


def main() -> None:
    common.WORK.mkdir(parents=True, exist_ok=True)
    compiled = common.WORK / "ner-clary"
    if not compiled.exists():
        print(common.clary("compile", MODEL, "--data", TEXT, "--output", compiled))
    model = openvino_int8()
    print(f"{common.describe_machine()}; OpenVINO {ov.__version__}\n")
    print("| Batch x tokens | Clary, ms | OpenVINO, ms | Ratio |\n|---|---|---|---|")
    command = [common.BUILD / "time_forward", compiled]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as timer:
        assert timer.stdin and timer.stdout
        for batch, tokens in SHAPES:
            request = min(openvino_requests(model, (batch, tokens)), key=time_openvino)
            ours, theirs = [], []
            for _ in range(ROUNDS):
                print(SECONDS, batch, tokens, file=timer.stdin, flush=True)
                ours.append(float(timer.stdout.readline()))
                theirs.append(time_openvino(request))
            ratio = statistics.median(theirs) / statistics.median(ours)
            common.print_row(
                f"{batch}x{tokens}", *map(common.median_and_range, [ours, theirs]), f"{ratio:.2f}x"
            )


if __name__ == "__main__":
    main()
