#!/usr/bin/env python3
"""Time a training step of each net of learner/models in PyTorch.

The Go side is `go test -run '^$' -bench Step ./learner/models`. Both time the
forward pass, cross-entropy, the backward pass and AdamW on one fixed batch of 64.
A Go net runs on one core, so compare it with the column for one thread. PyTorch is
given its fused optimiser, and the faster of its two memory formats for images.
"""

import argparse
import time

import torch
from torch import nn

BATCH, OUTPUTS = 64, 10
NUMBERS, CATEGORIES = 6, [9, 16, 7, 15, 6, 5, 2, 42]  # Adult
STEPS, FEATURES = 24, 8

# Every value that is not a pixel comes with a flag that says whether it is missing.
IMAGE = (3, 32, 32)
TABLE = (2 * (NUMBERS + sum(CATEGORIES)),)
WINDOW = (STEPS, 2 * FEATURES)


def mlp(inputs=TABLE[0]):
    return nn.Sequential(nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, OUTPUTS))


def cnn():
    return nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1), nn.MaxPool2d(2), nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1), nn.MaxPool2d(2), nn.ReLU(),
        nn.Flatten(), nn.Linear(32 * 8 * 8, 128), nn.ReLU(), nn.Linear(128, OUTPUTS),
    )


class Block(nn.Module):
    def __init__(self, body, shortcut):
        super().__init__()
        self.body, self.shortcut = nn.Sequential(*body), nn.Sequential(*shortcut)

    def forward(self, x):
        return torch.relu(self.body(x) + self.shortcut(x))


def normed(inputs, outputs, size, stride=1):
    return [nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)]


def basic(inputs, width, stride):
    return [*normed(inputs, width, 3, stride), nn.ReLU(), *normed(width, width, 3)]


def bottleneck(inputs, width, stride):
    return [*normed(inputs, width, 1), nn.ReLU(), *normed(width, width, 3, stride), nn.ReLU(), *normed(width, 4 * width, 1)]


def resnet(stem, blocks, width, block):
    layers, channels = stem, width
    for stage, count in enumerate(blocks):
        for i in range(count):
            stride = 2 if stage > 0 and i == 0 else 1
            body = block(channels, width << stage, stride)
            outputs = body[-1].num_features
            layers.append(Block(body, normed(channels, outputs, 1, stride) if outputs != channels else []))
            channels = outputs
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, OUTPUTS))


class TabTransformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embeddings = nn.ModuleList(nn.Linear(2 * n, 32) for n in CATEGORIES)
        self.blocks = nn.Sequential(*(nn.TransformerEncoderLayer(32, 4, 128, dropout=0, batch_first=True) for _ in range(2)))
        self.head = mlp(32 * len(CATEGORIES) + 2 * NUMBERS)

    def forward(self, x):
        numbers, *groups = x.split([2 * n for n in [NUMBERS, *CATEGORIES]], 1)
        tokens = torch.stack([embed(group) for embed, group in zip(self.embeddings, groups)], 1)
        return self.head(torch.cat([self.blocks(tokens).flatten(1), numbers], 1))


class TCN(nn.Module):
    def __init__(self):
        super().__init__()

        def causal(inputs, dilation):
            return [nn.ConstantPad1d((2 * dilation, 0), 0), nn.Conv1d(inputs, 32, 3, dilation=dilation)]

        self.blocks = nn.Sequential(*(
            Block([*causal(inputs, dilation), nn.ReLU(), *causal(32, dilation)], [nn.Conv1d(inputs, 32, 1)] if inputs != 32 else [])
            for inputs, dilation in [(WINDOW[1], 1), (32, 2), (32, 4)]
        ))
        self.head = nn.Linear(32, OUTPUTS)

    def forward(self, x):
        return self.head(self.blocks(x.transpose(1, 2))[:, :, -1])


class LSTM(nn.Module):
    """PyTorch's LSTM has two biases where ours has one, so 256 more weights."""

    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(WINDOW[1], 64, batch_first=True), nn.Linear(64, OUTPUTS)

    def forward(self, x):
        return self.head(self.lstm(x)[0][:, -1])


MODELS = {
    "mlp": (mlp, TABLE),
    "cnn": (cnn, IMAGE),
    "resnet8": (lambda: resnet([*normed(3, 16, 3), nn.ReLU()], [1, 1, 1], 16, basic), IMAGE),
    "resnet50": (lambda: resnet([*normed(3, 64, 7, 2), nn.MaxPool2d(2), nn.ReLU()], [3, 4, 6, 3], 64, bottleneck), IMAGE),
    "tabtransformer": (TabTransformer, TABLE),
    "tcn": (TCN, WINDOW),
    "lstm": (LSTM, WINDOW),
}


def milliseconds(net, x, seconds):
    """Return the mean time of a step, after two to warm up."""
    classes = (x.flatten(1)[:, 0] > 0).long()
    optimiser = torch.optim.AdamW(net.parameters(), lr=0.005, weight_decay=0.01, fused=True)

    def step():
        optimiser.zero_grad()
        nn.functional.cross_entropy(net(x), classes).backward()
        optimiser.step()

    step()
    step()
    steps, start = 0, time.perf_counter()
    while steps == 0 or time.perf_counter() - start < seconds:
        step()
        steps += 1
    return 1000 * (time.perf_counter() - start) / steps


def fastest(build, shape, threads, seconds):
    """Return the time of a step in the better memory format."""
    torch.set_num_threads(threads)
    x = 2 * torch.rand(BATCH, *shape) - 1
    best = milliseconds(build(), x, seconds)
    if shape == IMAGE:
        last = {"memory_format": torch.channels_last}
        best = min(best, milliseconds(build().to(**last), x.to(**last), seconds))
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], help="PyTorch's threads, a column for each (default 1 2)")
    parser.add_argument("--seconds", type=float, default=1, help="how long to time each net (default 1)")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS), help="which nets (default all)")
    args = parser.parse_args()
    torch.set_flush_denormal(True)
    torch.manual_seed(1)

    print(f"PyTorch {torch.__version__}, milliseconds a step")
    print(f"{'model':<16}{'weights':>10}" + "".join(f"{f'threads={n}':>12}" for n in args.threads))
    for name in args.models:
        build, shape = MODELS[name]
        weights = sum(t.numel() for t in build().state_dict().values() if t.is_floating_point())
        times = "".join(f"{fastest(build, shape, n, args.seconds):>12.3f}" for n in args.threads)
        print(f"{name:<16}{weights:>10}{times}", flush=True)


if __name__ == "__main__":
    main()
