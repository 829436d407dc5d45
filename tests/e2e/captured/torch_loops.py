"""Training loops as people write them, for PyTorch 1.13 and later."""

import copy
import hashlib
import importlib.util
import pickle
import tempfile
import weakref

import cases
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, TensorDataset


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(6, 8)
        self.relu = nn.ReLU(inplace=True)
        self.drop = nn.Dropout(0.2)
        self.second = nn.Linear(8, 8)
        self.last = nn.Linear(8, 3)

    def forward(self, x):
        return self.last(torch.tanh(F.relu(self.second(self.drop(self.relu(self.first(x)))))))


def data(rows=16):
    return torch.randn(rows, 6), torch.randint(3, (rows,))


def loader(rows=16, **options):
    return DataLoader(TensorDataset(*data(rows)), batch_size=4, **options)


def sgd(model):
    return torch.optim.SGD(model.parameters(), lr=0.1)


def outcome(*models, **seen):
    digest = hashlib.sha256(torch.get_rng_state().numpy().tobytes())
    for model in models:
        for weight in model.state_dict().values():
            digest.update(weight.numpy().tobytes())
    return dict(seen, digest=digest.hexdigest())


def fit(model, optimizer, batches=None, zero=True, step=True):
    losses = []
    for x, y in batches or loader():
        loss = F.cross_entropy(model(x), y)
        if zero:
            optimizer.zero_grad()
        loss.backward()
        if step:
            optimizer.step()
        losses.append(loss.item())
    return losses


def plain():
    model, training, validation = Net(), loader(shuffle=True), loader(8)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 2)
    seen = {key: [] for key in ("losses", "weights", "gradients", "labels", "predicted", "evaluation")}
    for _ in range(2):
        model.train()
        for x, y in training:
            optimizer.zero_grad()
            scores = model(x)
            loss = nn.CrossEntropyLoss()(scores, y)
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.1)
            values = loss, model.first.weight, model.first.weight.grad, y, scores.argmax(1)
            for series, value in zip(seen.values(), values):  # noqa: B905
                series.append(value.tolist())
            optimizer.step()
            schedule.step()
        model.eval()
        with torch.inference_mode():
            for x, y in validation:
                seen["evaluation"].append(F.cross_entropy(model(x), y, reduction="sum").item() / len(y))
    return outcome(model, **seen)


def accumulation():
    model, losses = Net(), []
    optimizer = sgd(model)
    for number, (x, y) in enumerate(loader(32, num_workers=1)):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            loss = F.cross_entropy(model(x), y)
        losses.append(loss.item())
        loss /= 2
        loss.backward()
        if number % 2:
            optimizer.step()
            optimizer.zero_grad()
    return outcome(model, losses=losses)


def scaled():
    if not hasattr(torch.amp, "GradScaler"):
        return {}
    model, scaler, losses, gradients = Net(), torch.amp.GradScaler("cpu"), [], []
    for optimizer in sgd(model), torch.optim.Adam(model.parameters(), fused=True):
        for number, (x, y) in enumerate(loader()):
            model.zero_grad()
            loss = F.cross_entropy(model(x), y) + model.last.weight.square().sum()
            scaler.scale(loss).backward()
            if number == 1:
                model.first.weight.grad[0, 0] = float("inf")
            else:
                gradients.append((model.first.weight.grad / scaler.get_scale()).tolist())
            scaler.step(optimizer)
            scaler.update()
            losses.append(loss.item())
    return outcome(model, losses=losses, gradients=gradients)


def teacher():
    frozen, student = Net(), Net()
    student.first.requires_grad_(False)
    optimizer, losses = sgd(student), []
    for x, _ in [*loader(), *loader()]:
        with torch.no_grad():
            target = frozen(x)
        loss = F.mse_loss(student(x), target)
        with torch.no_grad():
            frozen(x)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return outcome(student, losses=losses)


def never_in_training_mode():
    model, batches = Net().eval(), loader()
    optimizer = sgd(model)
    losses = fit(model, optimizer, batches)
    evaluation = [F.cross_entropy(model(x), y).item() for x, y in loader(8)]
    return outcome(model, losses=losses + fit(model, optimizer, batches), evaluation=evaluation)


def adversaries():
    maker, judge = nn.Sequential(nn.Linear(2, 6), nn.BatchNorm1d(6)), nn.Sequential(nn.Linear(6, 1))
    making, judging = sgd(maker), sgd(judge)
    for x, _ in loader():
        with torch.no_grad():
            fake = maker(torch.randn(4, 2))
        judging.zero_grad()
        for batch, label in (x, 1.0), (fake, 0.0):
            F.binary_cross_entropy_with_logits(judge(batch), torch.full((4, 1), label)).backward()
        judging.step()
        making.zero_grad()
        F.binary_cross_entropy_with_logits(judge(maker(torch.randn(4, 2))), torch.ones(4, 1)).backward()
        making.step()
    return outcome(maker, judge)


def by_hand():
    model, (x, y), losses = Net(), data(), []
    for _ in range(4):
        loss = (model(x)[:, 0] - y).square().mean()
        model.zero_grad()
        loss.backward()
        for weight in model.parameters():
            weight.data -= 0.1 * weight.grad
        losses.append(loss.item())
    return outcome(model, losses=losses)


def forgotten_step():
    model = Net()
    return outcome(model, losses=fit(model, sgd(model), step=False))


def sparse():
    model = nn.Sequential(nn.EmbeddingBag(20, 3, sparse=True))
    batches = [(torch.randint(20, (4, 5)), torch.randint(3, (4,))) for _ in range(4)]
    return outcome(model, losses=fit(model, torch.optim.SparseAdam(list(model.parameters())), batches))


def closures():
    model, (x, y), losses = Net(), data(), []
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=3)

    def closure():
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        losses.append(loss.item())
        return loss

    for _ in range(4):
        optimizer.step(closure)
    return outcome(model, losses=losses)


def recomputed():
    model = nn.Sequential(Net())
    inner = model[0]
    model.forward = lambda x: checkpoint(inner, x.requires_grad_(), use_reentrant=True)
    return outcome(model, losses=fit(model, sgd(model)))


def distributed():
    with tempfile.TemporaryDirectory() as folder:
        torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=0, world_size=1)
        model = nn.parallel.DistributedDataParallel(Net())
        losses = fit(model, sgd(model))
        torch.distributed.destroy_process_group()
    return outcome(model, losses=losses)


class WithLoss(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = Net()

    def forward(self, x, y):
        return F.cross_entropy(self.net(x), y) + F.mse_loss(x, x * 2)


def copied_and_scripted():
    model = Net()
    losses = fit(model, sgd(model))
    model = pickle.loads(pickle.dumps(copy.deepcopy(model)))
    torch.jit.trace(model.eval(), data()[0], check_trace=False)
    torch.fx.symbolic_trace(model)
    torch.jit.script(WithLoss())
    model = torch.jit.script(model.train())
    return outcome(model, losses=losses + fit(model, sgd(model)))


def own_profiler():
    model = Net()
    with torch.profiler.profile() as profiler:
        losses = fit(model, sgd(model))
    assert any(event.name == "aten::addmm" for event in profiler.events())
    return outcome(model, losses=losses)


class Holder:
    def __init__(self, tensor):
        self.tensor = tensor


def abandoned_passes():
    model, saved = Net(), []

    def pack(tensor):
        holder = Holder(tensor.detach())
        saved.append(weakref.ref(holder))
        return holder

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda holder: holder.tensor):
        for _ in range(3):
            F.cross_entropy(model(data()[0]), data()[1])
    assert saved and not any(holder() for holder in saved)
    return outcome(model, losses=fit(model, sgd(model)))


def trainer():
    if not all(map(importlib.util.find_spec, ("transformers", "accelerate"))):
        return {}
    import transformers

    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/vocab.txt", "w") as file:
            file.write("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcdefgh"]))
        tokenizer = transformers.BertTokenizerFast.from_pretrained(
            folder, **({} if transformers.__version__ >= "5" else {"config": transformers.BertConfig()})
        )
        texts = [" ".join("abcdefgh"[: 1 + number % 8][:: 1 if number < 8 else -1]) for number in range(16)]
        rows = [dict(tokenizer(text, truncation=True, max_length=8), label=len(text) // 8) for text in texts]
        sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
        model = transformers.BertForSequenceClassification(transformers.BertConfig(vocab_size=13, **sizes))
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=2,
            per_device_eval_batch_size=4,
            gradient_accumulation_steps=2,
            num_train_epochs=1,
            save_strategy="no",
            report_to=[],
            disable_tqdm=True,
        )
        collator = transformers.DataCollatorWithPadding(tokenizer)
        runner = transformers.Trainer(model, arguments, data_collator=collator, train_dataset=rows)
        losses = []
        model.register_forward_hook(lambda *call: losses.append(call[2].loss.item()))
        runner.train()
        return outcome(model, losses=losses[:], mean_evaluation=runner.evaluate(rows[:8])["eval_loss"])


def compiled():
    if not hasattr(torch, "compile"):
        return {}
    graphs = []

    def backend(graph, _):
        graphs.append(len(graph.graph.nodes))
        return graph

    model = Net()
    optimizer = sgd(model)
    losses = fit(torch.compile(model, backend=backend, fullgraph=True), optimizer)

    @torch.compile(backend=backend)
    def whole_step(x, y):
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        return loss

    for x, y in loader():
        optimizer.zero_grad()
        whole_step(x, y)
        optimizer.step()
    stack = nn.Sequential(model, nn.ReLU())
    fit(torch.compile(stack, backend=backend, fullgraph=True), optimizer)
    stack.compile(backend=backend)
    fit(stack, optimizer)
    return outcome(model, first_losses=losses, graphs=graphs)


def faults():
    model, (x, y) = Net(), data()
    optimizer = sgd(model.last)
    losses = fit(model, optimizer, [(x[:8], y[:8])] * 4, zero=False)
    with torch.no_grad():
        evaluation = [F.cross_entropy(model(x[start : start + 4]), y[:4]).item() for start in (4, 8)]
    return outcome(model, losses=losses + fit(model, optimizer, zero=False), evaluation=evaluation)


if __name__ == "__main__":
    torch.set_num_threads(1)
    everything = [plain, accumulation, scaled, teacher, never_in_training_mode, adversaries, by_hand]
    everything += [forgotten_step, sparse, closures, recomputed, distributed, copied_and_scripted]
    cases.run(
        [*everything, own_profiler, abandoned_passes, trainer, compiled, faults], lambda: torch.manual_seed(0)
    )
