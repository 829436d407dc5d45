"""A small network behind a data loader that is far too slow for it."""

import time

import torch


class SlowRows(torch.utils.data.Dataset):
    def __len__(self) -> int:
        return 1600

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        time.sleep(0.002)
        return torch.randn(256) + index % 2, index % 2


model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 2))
optimizer = torch.optim.Adam(model.parameters())
for features, labels in torch.utils.data.DataLoader(SlowRows(), batch_size=16):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(features), labels).backward()
    optimizer.step()
