"""all-MiniLM-L6-v2 in int8 on the STS Benchmark's sentences, from text to vector, one at a time and in bulk.

Accuracy is the rank correlation of the cosines with people's scores, times 100.
"""

import contextlib

import common
import contest
import texts

# isort: split
import numpy as np
from scipy.stats import spearmanr

PEERS = [
    "OpenVINO int8",
    "OpenVINO in buckets int8",
    "OpenVINO int8+fp32",
    "ONNX Runtime int8",
    "CTranslate2 int8",
    "PyTorch int8",
    "OpenVINO bf16",
]


def correlation(timer: contest.Timer) -> str:
    firsts, seconds, scores = zip(*texts.similar_pairs("dev"), strict=True)
    vectors = np.reshape(timer.answers([*firsts, *seconds]), (2, len(scores), -1))
    return f"{100 * spearmanr((vectors[0] * vectors[1]).sum(1), scores).statistic:.1f}"


def main() -> None:
    sentences = texts.timed(texts.EMBEDDER)
    common.print_header("Sentences/s", "Singly", "In bulk", "Peak MB", "Correlation")
    with contextlib.ExitStack() as stack:
        names = ["Clary int8", *(PEERS[:3] if common.QUICK else PEERS)]
        timers = {name: contest.Timer(stack, name, texts.EMBEDDER) for name in names}

        def milliseconds_each(at_a_time: int, count: int) -> dict[str, list[float]]:
            file = texts.write_texts("timed.jsonl", sentences[:count])
            return contest.take_turns(timers, lambda timer: timer.ask("texts", 0.3, at_a_time, file) / count)

        times = [milliseconds_each(1, 250), milliseconds_each(1500, 1500)]
        for name, timer in timers.items():
            rates = (common.median_and_range([1000 / time for time in by_name[name]]) for by_name in times)
            common.print_row(
                name, *rates, f"{contest.peak_megabytes(timer.process.pid):.0f}", correlation(timer)
            )
    common.print_row(
        "Lead over the fastest", *(f"**{contest.lead_in_time(by_name):.2f}x**" for by_name in times), "", ""
    )


if __name__ == "__main__":
    main()
