#!/usr/bin/env python3
"""Times an epoch of MVFL in PyTorch, to set beside the lab's BenchmarkEpoch:

    python3 scripts/yardstick/mvfl.py
    go test -run '^$' -bench Epoch ./gossip/lockstep

Both train 16 nodes on a complete graph, on random pixels of MNIST's size, and then validate.
PyTorch is given every advantage: all nodes in one batched product, inputs already cut and
scaled, fused Adam, and no denormals.
"""
import argparse
import statistics
import time

import torch
from torch import nn

NODES, PATCH, LATENT, CLASSES = 16, 49, 4, 10
TRAIN_ROWS, VALIDATION_ROWS = 48_000, 12_000


class EachNode(nn.Module):
    """A linear layer for each node, on inputs shaped (node, sample, feature)."""

    def __init__(self, inputs, outputs):
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(NODES, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(NODES, 1, outputs).uniform_(-bound, bound))

    def forward(self, x):
        return self.bias.baddbmm(x, self.weight)


class Broadcast(nn.Module):
    """Gives every node all the latents."""

    def forward(self, latents):
        return latents.transpose(0, 1).flatten(1).expand(NODES, -1, -1)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--epochs", type=int, default=5, help="timed, after one to warm up")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)

    heard = NODES * LATENT
    mesh = nn.Sequential(
        EachNode(PATCH, 16), nn.ReLU(), EachNode(16, LATENT), nn.ReLU(), Broadcast(),
        EachNode(heard, heard), nn.ReLU(), EachNode(heard, CLASSES),
    )
    optimiser = torch.optim.Adam(mesh.parameters(), lr=1e-3, fused=True)
    pixels = torch.rand(NODES, TRAIN_ROWS + VALIDATION_ROWS, PATCH)
    labels = torch.randint(CLASSES, (TRAIN_ROWS + VALIDATION_ROWS,))

    def loss(rows):
        scores = mesh(pixels.index_select(1, rows))
        return nn.functional.cross_entropy(scores.view(-1, CLASSES), labels[rows].tile(NODES))

    seconds = []
    for _ in range(1 + args.epochs):
        began = time.perf_counter()
        for rows in torch.randperm(TRAIN_ROWS).split(64):
            optimiser.zero_grad()
            loss(rows).backward()
            optimiser.step()
        with torch.inference_mode():
            for rows in torch.arange(TRAIN_ROWS, len(labels)).split(256):
                loss(rows)
        seconds.append(time.perf_counter() - began)
    print(f"{statistics.median(seconds[1:]):.3f} s an epoch on {args.threads} threads, PyTorch {torch.__version__}")


if __name__ == "__main__":
    main()
