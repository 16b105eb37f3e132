"""Trains a small network on images from a catalog, or on a folder of class folders.

It needs PyTorch.

python examples/train.py [CATALOG ENTRY] [--epochs N] [--hold-out N]
python examples/train.py --folder FOLDER [--epochs N] [--hold-out N]
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn

import sourcebook as sb

DEMO = Path(__file__).resolve().parent.parent / "catalogs" / "demo.yaml"
SIDE = 32


def small_network(classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in [(3, 16), (16, 32), (32, 64)]:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(64, classes))


def train(model: nn.Module, batches: sb.Batches, epochs: int) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    for epoch in range(epochs):
        batches.set_epoch(epoch)
        total = 0.0
        for pixels, labels in batches:
            # The tensors share the batch's memory.
            scores = model(torch.from_numpy(pixels))
            loss = nn.functional.cross_entropy(scores, torch.from_numpy(labels))
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            total += loss.item()
        schedule.step()
        print(f"epoch {epoch}: loss {total / len(batches):.3f}")


def accuracy(model: nn.Module, batches: sb.Batches) -> float:
    with torch.no_grad():
        right = [
            model(torch.from_numpy(pixels)).argmax(1).numpy() == labels
            for pixels, labels in batches
        ]
    return float(np.concatenate(right).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a small network to classify images.")
    parser.add_argument("catalog", nargs="?", default=DEMO)
    parser.add_argument("entry", nargs="?", default="shapes")
    parser.add_argument("--folder", help="a folder of class folders, instead of a catalog's entry")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--hold-out", type=int, default=0, help="validate on this many images")
    arguments = parser.parse_args()

    if arguments.folder:
        images = sb.open(arguments.folder, driver="image_folder")
    else:
        entry = sb.open_catalog(arguments.catalog)[arguments.entry]
        assert isinstance(entry, sb.Source)
        images = entry
    print(f"{len(images)} images of {len(images.classes)} classes")
    held_out, rows = np.split(
        np.random.default_rng(0).permutation(len(images)), [arguments.hold_out]
    )

    torch.manual_seed(0)
    model = small_network(len(images.classes))
    training = images.batches(
        12, rows=np.sort(rows), crop=SIDE, train=True, scale=(0.7, 1), normalize=True, shuffle=True
    )
    train(model.train(), training, arguments.epochs)
    name, tested = ("held-out", held_out) if arguments.hold_out else ("training", rows)
    validation = images.batches(256, rows=tested, resize=SIDE, crop=SIDE, normalize=True)
    print(f"accuracy on the {name} images: {accuracy(model.eval(), validation):.2f}")


if __name__ == "__main__":
    main()
