"""The forward pass of dslim/bert-base-NER on each engine, at each precision, and with AVX2 alone.

A token classifier runs every layer on every token, so all do the same arithmetic. The engines take turns; a
figure is the median of the rounds' medians. F1 is on WikiGold. The share of the peak counts the products'
operations.
"""

import contextlib
import statistics
import subprocess
import sys
from collections.abc import Mapping

import common
import contest
import texts

SHAPES = [(1, 24), (1, 128), (1, 512), (16, 32)]
SECONDS = 0.1 if common.QUICK else 0.3
PEERS = {
    "int8": ["OpenVINO int8", "OpenVINO int8+fp32", "ONNX Runtime int8", "CTranslate2 int8", "PyTorch int8"],
    "bf16": ["OpenVINO bf16", "PyTorch bf16"],
    "fp32": ["OpenVINO fp32", "ONNX Runtime fp32", "CTranslate2 fp32", "PyTorch fp32"],
}
ONLY_AVX2 = {"LD_PRELOAD": str(common.BUILD / "bench/libonly_avx2.so")}


def giga_operations(batch: int, tokens: int) -> float:
    layers, hidden = 12, 768
    return 2e-9 * layers * batch * tokens * (12 * hidden**2 + 2 * tokens * hidden)


def compare(
    precision: str, peers: list[str], peak: float | None, env: Mapping[str, str] | None = None
) -> None:
    with contextlib.ExitStack() as stack:
        timers = {name: contest.Timer(stack, name, texts.NER, env) for name in [f"Clary {precision}", *peers]}
        times = [
            contest.take_turns(timers, lambda timer, shape=shape: timer.ask("shape", SECONDS, *shape))  # type: ignore[misc]
            for shape in SHAPES
        ]
        for name, timer in timers.items():
            memory = contest.peak_megabytes(timer.process.pid)
            answers = timer.answers(
                [text for text, _ in contest.scored_sentences()], "--aggregation-strategy=first"
            )
            figures = (common.median_and_range(by_name[name]) for by_name in times)
            common.print_row(
                name + (", AVX2" if env else ""), *figures, f"{memory:.0f}", contest.entity_f1(answers)
            )
    leads = [f"**{contest.lead_in_time(by_name):.2f}x**" for by_name in times]
    for index, shape in enumerate(SHAPES if peak else []):
        seconds = statistics.median(times[index][f"Clary {precision}"]) / 1000
        leads[index] += f", {giga_operations(*shape) / seconds / (peak or 1):.0%} of peak"
    common.print_row("Lead over the fastest", *leads, "", "")


def main(parts: list[str]) -> None:
    lines = subprocess.check_output([common.BUILD / "measure_peak"], text=True).splitlines()
    peaks = {line.split()[0]: float(line.split()[1]) for line in lines}
    print("Peak Gop/s:", ", ".join(f"{precision} {peak:.0f}" for precision, peak in peaks.items()))
    common.print_header(
        "ms at batch x tokens", *(f"{batch}x{tokens}" for batch, tokens in SHAPES), "Peak MB", "F1"
    )
    for precision, peers in PEERS.items():
        if precision in parts and (precision != "bf16" or precision in peaks):
            compare(precision, peers[:1] if common.QUICK else peers, peaks.get(precision))
    if "avx2" in parts:
        compare("int8", ["OpenVINO int8", "ONNX Runtime int7"], None, ONLY_AVX2)


if __name__ == "__main__":
    main(sys.argv[1:] or [*PEERS, *([] if common.QUICK else ["avx2"])])
