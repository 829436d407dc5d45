"""Other engines that run a BERT, each at the best settings found for it.

An engine takes token ids and a padding mask, and gives a token classifier's logits or an embedder's states.
Converted models are kept in the work folder. `python engines.py NAME MODEL` only converts.
"""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import common
import texts

# isort: split
import numpy as np

Engine = Callable[[Any, Any], Any]
BUCKETS = [*range(8, 48, 4), 48, 56, 64, 80, 128, 256, 512]
Shape = tuple[int, int] | None


def path_for(model: str, name: str) -> Path:
    (common.WORK / "peers").mkdir(parents=True, exist_ok=True)
    return common.WORK / "peers" / f"{model.split('/')[1]}-{name}"


def transformers_model(model: str) -> Any:
    from transformers import AutoModel, AutoModelForTokenClassification

    return (
        (AutoModelForTokenClassification if model == texts.NER else AutoModel).from_pretrained(model).eval()
    )


def pytorch(model: str, precision: str, threads: int, shape: Shape) -> Engine:
    import torch

    torch.set_num_threads(threads)
    network = transformers_model(model)
    if precision == "int8":
        network = torch.ao.quantization.quantize_dynamic(
            network, {torch.nn.Linear}, torch.qint8, inplace=True
        )
    elif precision == "bf16":
        network = network.bfloat16()

    @torch.inference_mode()
    def run(ids: Any, mask: Any) -> Any:
        padding = None if mask.all() else torch.from_numpy(mask)
        return network(torch.from_numpy(ids), attention_mask=padding)[0].float().numpy()

    return run


def onnx_runtime(model: str, precision: str, threads: int, shape: Shape) -> Engine:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    floats, path = path_for(model, "fp32.onnx"), path_for(model, f"{precision}.onnx")
    if not floats.exists():
        from fused_onnx import write_fused_graph

        write_fused_graph(transformers_model(model), floats)
    if not path.exists():
        from onnxruntime.quantization import quantize_dynamic

        # Without VNNI, only weights of seven bits give right answers.
        settings = {"DefaultTensorType": 1}
        quantize_dynamic(
            floats,
            path,
            ["MatMul", "Attention"],
            per_channel=True,
            reduce_range=precision == "int7",
            extra_options=settings,
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options)
    return lambda ids, mask: session.run(None, {"ids": ids.astype(np.int32), "mask": mask.astype(np.int32)})[
        0
    ]


def convert_to_openvino(model: str, precision: str, masked: bool) -> Path:
    import openvino as ov

    floats, quantized = (path_for(model, f"{kind}-{'masked' * masked}.xml") for kind in ["float", "int8"])
    if not floats.exists():
        import torch

        class FirstOutput(torch.nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.network = transformers_model(model)

            def forward(self, ids: Any, mask: Any = None) -> Any:
                return self.network(input_ids=ids, attention_mask=mask)[0]

        example = (torch.ones(2, 24, dtype=torch.long), torch.ones(2, 24, dtype=torch.long).triu().flip(1))
        converted = ov.convert_model(FirstOutput(), example_input=example[: 1 + masked])
        ov.save_model(converted, floats, compress_to_fp16=False)
    if precision == "int8" and not quantized.exists():
        import nncf

        encoded = texts.tokenizer_of(model).encode_batch(texts.calibration(model)[:128])
        samples = [[np.array([text.ids]), np.array([text.attention_mask])][: 1 + masked] for text in encoded]
        result = nncf.quantize(
            ov.Core().read_model(floats),
            nncf.Dataset(samples),
            model_type=nncf.ModelType.TRANSFORMER,
            subset_size=len(samples),
        )
        ov.save_model(result, quantized, compress_to_fp16=False)
    return quantized if precision == "int8" else floats


def openvino_request(graph: Any, precision: str, threads: int) -> Any:
    import openvino as ov

    settings: dict[str, object] = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    # Pinning would put two lanes on one core.
    settings["ENABLE_CPU_PINNING"] = threads == common.CORES
    if precision.endswith("fp32"):
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    return ov.Core().compile_model(graph, "CPU", settings).create_infer_request()


def openvino(model: str, precision: str, threads: int, shape: Shape) -> Engine:
    """With a shape, the model is compiled for just that, and has no mask."""
    import openvino as ov

    graph = ov.Core().read_model(convert_to_openvino(model, precision.split("+")[0], masked=shape is None))
    if shape:
        graph.reshape(list(shape))
    request = openvino_request(graph, precision, threads)
    return lambda ids, mask: request.infer(
        [ids] if shape else [ids, mask], share_inputs=True, share_outputs=True
    )[0]


def openvino_in_buckets(model: str, precision: str, threads: int, shape: Shape) -> Engine:
    """Runs each text alone, padded to the next length for which a model is compiled."""
    import openvino as ov

    graph = ov.Core().read_model(convert_to_openvino(model, precision, masked=True))

    @cache
    def request_for(length: int) -> Any:
        graph.reshape({index: [1, length] for index in range(2)})
        return openvino_request(graph, precision, threads)

    def run(ids: Any, mask: Any) -> Any:
        results = []
        for row, length in zip(ids, mask.sum(1), strict=True):
            inputs = np.zeros((2, 1, next(size for size in BUCKETS if size >= length)), np.int64)
            inputs[0, 0, :length], inputs[1, 0, :length] = row[:length], 1
            results.append(request_for(inputs.shape[2]).infer(list(inputs), share_inputs=True)[0][0])
        return results

    for size in BUCKETS[:-2]:
        request_for(size)
    return run


def ctranslate2(model: str, precision: str, threads: int, shape: Shape) -> Engine:
    import ctranslate2

    path = path_for(model, "ctranslate2")
    if not (path / "head.npz").exists():
        from transformers import AutoTokenizer

        network, encoder = transformers_model(model), path_for(model, "encoder")
        if network.base_model.pooler is None:
            from transformers.models.bert.modeling_bert import BertPooler

            # The converter expects one.
            network.base_model.pooler = BertPooler(network.config)
        network.base_model.save_pretrained(encoder)
        AutoTokenizer.from_pretrained(model).save_pretrained(encoder)
        ctranslate2.converters.TransformersConverter(str(encoder)).convert(str(path), force=True)
        layer = network.classifier.state_dict() if model == texts.NER else {}
        np.savez(path / "head.npz", **{name: value.numpy() for name, value in layer.items()})
    head = dict(np.load(path / "head.npz"))
    kind = "int8" if precision == "int8" else "float32"
    engine = ctranslate2.Encoder(str(path), compute_type=kind, intra_threads=threads)

    def run(ids: Any, mask: Any) -> Any:
        rows = [row[:length].tolist() for row, length in zip(ids, mask.sum(1), strict=True)]
        result = engine.forward_batch(rows)
        states = np.array(result.last_hidden_state)
        return states @ head["weight"].T + head["bias"] if head else states

    return run


MAKERS = {
    "PyTorch": pytorch,
    "ONNX Runtime": onnx_runtime,
    "OpenVINO": openvino,
    "OpenVINO in buckets": openvino_in_buckets,
    "CTranslate2": ctranslate2,
}


def load(name: str, model: str, threads: int = common.CORES, shape: Shape = None) -> Engine:
    """`name` is as in "OpenVINO int8". "int8+fp32" keeps the other layers out of bf16."""
    maker, precision = name.rsplit(" ", 1)
    return MAKERS[maker](model, precision, threads, shape)


if __name__ == "__main__":
    load(sys.argv[1], sys.argv[2])
    if sys.argv[1].startswith("OpenVINO") and sys.argv[2] == texts.NER:
        load(sys.argv[1], sys.argv[2], shape=(1, 24))
