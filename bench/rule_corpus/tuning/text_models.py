"""Tiny transformers, through the transformers Trainer and through `clary train`. Model-written."""

import json
from pathlib import Path

from cases import become_clary, faulty, healthy


def trainer(rate: float = 2e-3, length: int = 32, accumulate: int = 1) -> None:
    import tiny_models
    import transformers

    transformers.set_seed(0)
    folder = tiny_models.make_model(Path("model"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.BertForSequenceClassification(transformers.BertConfig.from_pretrained(folder))
    rows = [
        {**tokenizer(row["text"], truncation=True, max_length=length), "label": row["label"]}
        for row in tiny_models.reviews(900, labels=(0, 1))
    ]
    arguments = transformers.TrainingArguments(
        "out",
        learning_rate=rate,
        warmup_steps=20,
        num_train_epochs=3,
        per_device_train_batch_size=16,
        gradient_accumulation_steps=accumulate,
        eval_strategy="epoch",
        save_strategy="no",
        report_to=[],
        use_cpu=True,
    )
    transformers.Trainer(
        model, arguments, train_dataset=rows[:800], eval_dataset=rows[800:], processing_class=tokenizer
    ).train()


def native(*options: object, leaked: int = 0, spread: float = 0.2) -> None:
    import tiny_models

    rows = tiny_models.reviews(900)
    for name, part in [("train", rows[:800]), ("validation", rows[800 - leaked :])]:
        Path(f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in part))
    model = tiny_models.make_model(Path("model"), spread=spread)
    become_clary(
        *tiny_models.train_arguments(
            model, "train.jsonl", "out", "--validation", "validation.jsonl", "--epochs", 4, *options
        )
    )


healthy("trainer_fresh_bert", trainer)
healthy("native", native)
healthy("native_small_batches", lambda: native("--batch-size", 8, "--seed", 1, "--dropout", 0.2))
faulty("trainer_truncates", "HeavyTruncation", lambda: trainer(length=6, accumulate=2))
faulty("native_truncates", "HeavyTruncation", lambda: native("--max-length", 6))
faulty("native_leak", "ValidationLeak", lambda: native(leaked=60))
faulty("native_rate_too_high", "CollapsedPredictions", lambda: native("--learning-rate", 0.3))
faulty("native_rate_too_low", "LossNotDecreasing", lambda: native("--learning-rate", 1e-8))
