"""Trains a small network on an image archive from a catalog. It needs PyTorch.

python examples/train.py [CATALOG ENTRY] [--epochs N]
"""

import argparse
from pathlib import Path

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


def train(model: nn.Module, images: sb.Source, epochs: int) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    for epoch in range(epochs):
        losses = []
        batches = images.batches(
            12, crop=SIDE, train=True, scale=(0.7, 1), normalize=True, shuffle=True, epoch=epoch
        )
        for pixels, labels in batches:
            # The tensors share the batch's memory.
            scores = model(torch.from_numpy(pixels))
            loss = nn.functional.cross_entropy(scores, torch.from_numpy(labels))
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            losses.append(loss.item())
        schedule.step()
        print(f"epoch {epoch}: loss {sum(losses) / len(losses):.3f}")


def accuracy(model: nn.Module, images: sb.Source) -> float:
    right = 0
    with torch.no_grad():
        for pixels, labels in images.batches(256, resize=SIDE, crop=SIDE, normalize=True):
            right += int((model(torch.from_numpy(pixels)).argmax(1).numpy() == labels).sum())
    return right / len(images)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a small network on an image archive.")
    parser.add_argument("catalog", nargs="?", default=DEMO)
    parser.add_argument("entry", nargs="?", default="shapes")
    parser.add_argument("--epochs", type=int, default=20)
    arguments = parser.parse_args()

    images = sb.open_catalog(arguments.catalog)[arguments.entry]
    assert isinstance(images, sb.Source)
    print(f"{len(images)} images of {len(images.classes)} classes")
    torch.manual_seed(0)
    model = small_network(len(images.classes))
    train(model.train(), images, arguments.epochs)
    print(f"accuracy on the training images: {accuracy(model.eval(), images):.2f}")


if __name__ == "__main__":
    main()
