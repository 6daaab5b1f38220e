"""Convoy's built-in models, and those of its CIFAR-10 recipes, in PyTorch with the same names.

torchvision takes a second to import, so only the models that need it do.
"""

import re

import torch
from torch import nn


class SimpleCnn(nn.Module):
    def __init__(self, channels: int, height: int, width: int, classes: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, 32, 3, padding=1)
        self.conv2 = nn.Conv2d(32, 64, 3, padding=1)
        self.fc1 = nn.Linear(64 * (height // 4) * (width // 4), 128)
        self.fc2 = nn.Linear(128, classes)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = nn.functional.max_pool2d(self.conv1(x).relu_(), 2)
        x = nn.functional.max_pool2d(self.conv2(x).relu_(), 2)
        return self.fc2(self.fc1(x.flatten(1)).relu_())


class CifarResNet(nn.Module):
    """The 6n+2 layer networks of He et al., with projection shortcuts."""

    def __init__(self, depth: int, channels: int, classes: int) -> None:
        super().__init__()
        blocks = (depth - 2) // 6
        self.conv1 = nn.Conv2d(channels, 16, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(16)
        self.layer1 = self._stage(16, 16, blocks)
        self.layer2 = self._stage(16, 32, blocks)
        self.layer3 = self._stage(32, 64, blocks)
        self.fc = nn.Linear(64, classes)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")

    @staticmethod
    def _stage(inputs: int, width: int, blocks: int) -> nn.Sequential:
        from torchvision.models.resnet import BasicBlock

        stride = width // inputs
        shortcut = None
        if stride > 1:
            projection = nn.Conv2d(inputs, width, 1, stride, bias=False)
            shortcut = nn.Sequential(projection, nn.BatchNorm2d(width))
        rest = [BasicBlock(width, width) for _ in range(blocks - 1)]
        return nn.Sequential(BasicBlock(inputs, width, stride, shortcut), *rest)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.layer3(self.layer2(self.layer1(self.bn1(self.conv1(x)).relu_())))
        return self.fc(nn.functional.adaptive_avg_pool2d(x, 1).flatten(1))


class Residual(nn.Sequential):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + super().forward(x)


def unit(inputs: int, outputs: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class ResNet9(nn.Sequential):
    """recipes/models/resnet9.toml, under other names."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__(
            *(unit(channels, 64), unit(64, 128), nn.MaxPool2d(2)),
            Residual(unit(128, 128), unit(128, 128)),
            *(unit(128, 256), nn.MaxPool2d(2), unit(256, 512), nn.MaxPool2d(2)),
            Residual(unit(512, 512), unit(512, 512)),
            *(nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(512, classes, bias=False)),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return 0.125 * super().forward(x)


class NarrowResNet(nn.Sequential):
    """recipes/models/resnet-narrow.toml."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__(
            *(unit(channels, 16), unit(16, 48), nn.MaxPool2d(2), Residual(unit(48, 48))),
            *(unit(48, 128), nn.MaxPool2d(2), Residual(unit(128, 128)), Residual(unit(128, 128))),
            *(nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(128, classes, bias=False)),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return 0.25 * super().forward(x)


def build(name: str, channels: int, height: int, width: int, classes: int) -> nn.Module:
    if name == "simple-cnn":
        return SimpleCnn(channels, height, width, classes)
    if name.endswith("resnet9.toml"):
        return ResNet9(channels, classes)
    if name.endswith("resnet-narrow.toml"):
        return NarrowResNet(channels, classes)
    if match := re.fullmatch(r"resnet(20|32|44|56|110)", name):
        return CifarResNet(int(match[1]), channels, classes)
    if not re.match(r"(wide_)?resnex?t\d+(-cifar|_32x4d|_2)?$", name):
        import timm  # type: ignore[import-not-found]

        return timm.create_model(name, in_chans=channels, num_classes=classes)
    import torchvision

    small = name.endswith("-cifar")
    model = torchvision.models.get_model(name.removesuffix("-cifar"), num_classes=classes)
    size, stride = (3, 1) if small else (7, 2)
    model.conv1 = nn.Conv2d(channels, 64, size, stride, size // 2, bias=False)
    nn.init.kaiming_normal_(model.conv1.weight, mode="fan_out", nonlinearity="relu")
    if small:
        model.maxpool = nn.Identity()
    return model
