"""Trains a small network to segment images, from shards of images and masks. It needs PyTorch.

python examples/train_masks.py SHARDS --classes N [--mask FIELD] [--epochs N]
"""

import argparse
from typing import Any

import torch
from torch import nn
from torch.utils.data import DataLoader

import sourcebook as sb

SIDE = 32
# Pascal VOC and Cityscapes mark the pixels that belong to no class with this value.
IGNORED = 255


def small_network(classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, dilation in [(3, 1), (16, 2)]:
        convolution = nn.Conv2d(inputs, 16, 3, padding=dilation, dilation=dilation)
        layers += [convolution, nn.BatchNorm2d(16), nn.ReLU()]
    return nn.Sequential(*layers, nn.Conv2d(16, classes, 1))


def as_tensors(batches: Any) -> Any:
    """Sourcebook's threads do the work, so the `DataLoader` needs no workers."""
    return DataLoader(batches, batch_size=None)


def train(model: nn.Module, batches: sb.Batches, mask: str, epochs: int) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    loader = as_tensors(batches)
    for epoch in range(epochs):
        batches.set_epoch(epoch)
        total = 0.0
        for batch in loader:
            scores = model(batch["image"])
            loss = nn.functional.cross_entropy(scores, batch[mask].long(), ignore_index=IGNORED)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(loader):.3f}")


def mean_iou(model: nn.Module, batches: sb.Batches, mask: str, classes: int) -> float:
    """Each class's intersection over union, averaged over the classes that occur."""
    confusion = torch.zeros(classes, classes)
    with torch.no_grad():
        for batch in as_tensors(batches):
            truth = batch[mask].long()
            pairs = (truth * classes + model(batch["image"]).argmax(1))[truth != IGNORED]
            confusion += pairs.bincount(minlength=classes**2).reshape(classes, classes)
    both = confusion.diag()
    return float((both / (confusion.sum(0) + confusion.sum(1) - both)).nanmean())


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a small network to segment images.")
    parser.add_argument("shards", help="a tar, a folder of tars, a glob or a brace range")
    parser.add_argument("--classes", type=int, required=True)
    parser.add_argument("--mask", default="mask.png", help="the field that holds the masks")
    parser.add_argument("--epochs", type=int, default=10)
    arguments = parser.parse_args()

    shards = sb.open(arguments.shards, driver="tar_images", layout="webdataset")
    mask = arguments.mask
    split = len(shards) * 4 // 5
    print(f"{split} samples for training, and {len(shards) - split} for validation")
    options: dict[str, Any] = {"columns": ["image", mask], "masks": mask, "normalize": True}
    training = shards.batches(
        8, rows=slice(split), crop=SIDE, train=True, scale=(0.5, 1), shuffle=True, **options
    )
    validation = shards.batches(64, rows=slice(split, None), resize=SIDE, crop=SIDE, **options)

    torch.manual_seed(0)
    model = small_network(arguments.classes)
    train(model.train(), training, mask, arguments.epochs)
    print(f"mean IoU: {mean_iou(model.eval(), validation, mask, arguments.classes):.2f}")


if __name__ == "__main__":
    main()
