"""The transformers Trainer, on a tiny BERT trained from scratch."""

from functools import partial
from typing import Any

from cases import faulty, healthy
from real_data import review_tokens


def fit(rows: int = 2800, encoder_only: bool = False, **options: Any) -> None:
    import torch
    import transformers

    transformers.set_seed(options["seed"])
    x, held_x, y, held_y = review_tokens(length=24)

    def examples(tokens: Any, labels: Any) -> list[dict[str, Any]]:
        return [
            {
                "input_ids": ids.tolist(),
                "attention_mask": (ids > 0).astype(int).tolist(),
                "labels": int(label),
            }
            for ids, label in zip(tokens, labels, strict=True)
        ]

    config = transformers.BertConfig(
        vocab_size=1000, hidden_size=32, num_hidden_layers=2, num_attention_heads=2, intermediate_size=64
    )
    model = transformers.BertForSequenceClassification(config)
    defaults = {
        "learning_rate": 1e-3,
        "num_train_epochs": 2,
        "per_device_train_batch_size": 32,
        "per_device_eval_batch_size": 128,
        "eval_strategy": "epoch",
        "logging_strategy": "epoch",
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }
    transformers.Trainer(
        model,
        transformers.TrainingArguments("out", **(defaults | options)),
        train_dataset=examples(x[:rows], y[:rows]),
        eval_dataset=examples(held_x[:256], held_y[:256]),
        optimizers=(torch.optim.AdamW(model.bert.parameters(), 1e-3) if encoder_only else None, None),
        compute_metrics=lambda result: {
            "accuracy": (result.predictions.argmax(1) == result.label_ids).mean()
        },
    ).train()


healthy("trainer_linear", partial(fit, seed=61, weight_decay=0.01))
healthy(
    "trainer_accumulation",
    partial(
        fit,
        seed=62,
        gradient_accumulation_steps=2,
        warmup_steps=10,
        lr_scheduler_type="cosine",
        learning_rate=3e-3,
    ),
)
faulty("trainer_head_left_out", "MissingFromOptimizer", partial(fit, seed=63, encoder_only=True))
faulty("trainer_many_epochs", "Overfit", partial(fit, 192, seed=64, num_train_epochs=25, learning_rate=3e-3))
