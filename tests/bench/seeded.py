"""Networks with seeded random weights: well-known shapes, and awkward ones that nothing is tuned for."""

import torch
from recipes import ROWS, Recipe, calibrated, photos
from torch import nn


def on_photos(network, height=224, width=224):
    images = photos(height, width)
    return Recipe(calibrated(network, images), {"image": images}, ["output"])


def on_noise(network, *shape):
    noise = torch.randn(ROWS, *shape)
    return Recipe(calibrated(network, noise), {"input": noise}, ["output"])


def torchvision_classifier(name):
    import torchvision

    return on_photos(torchvision.models.get_model(name))


def vit_tiny():
    import timm

    return on_photos(timm.create_model("vit_tiny_patch16_224"))


class Lstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.LSTM(40, 128, num_layers=2, batch_first=True)

    def forward(self, steps):
        return self.layers(steps)[0]


def perceptron():
    layers = nn.Linear(48, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 12)
    return on_noise(nn.Sequential(*layers), 48)


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def conv(inputs, outputs, kernel, stride=1, groups=1, dilation=1, activation=nn.ReLU, rank=2):
    """A padded convolution, batch normalisation and an activation."""
    kind, norm = {1: (nn.Conv1d, nn.BatchNorm1d), 2: (nn.Conv2d, nn.BatchNorm2d)}[rank]
    padding = "same" if isinstance(kernel, tuple) else dilation * (kernel // 2)
    layer = kind(inputs, outputs, kernel, stride, padding, dilation, groups, bias=False)
    return nn.Sequential(layer, norm(outputs), activation())


def head(channels, classes):
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes))


def odd_channels():
    """No channel count or extent is a multiple of a vector's lanes."""
    layers = [conv(3, 13, 3, 2)]
    for narrow, wide in ((13, 27), (27, 45), (45, 83), (83, 150)):
        layers += [
            conv(narrow, wide, 3, 2),
            Residual(conv(wide, wide, 3), conv(wide, wide, 3)),
            Residual(
                conv(wide, 3 * wide, 1), conv(3 * wide, 3 * wide, 3, groups=3 * wide), conv(3 * wide, wide, 1)
            ),
        ]
    return on_photos(nn.Sequential(*layers, head(150, 37)), 197, 251)


def grouped():
    """Bottlenecks as in ResNeXt and RegNet, with 4, 8, 24 and 16 channels a group."""
    layers, channels = [conv(3, 32, 3, 2)], 32
    for width, groups in ((64, 16), (128, 16), (240, 10), (512, 32)):
        layers += [
            conv(channels, width, 1),
            conv(width, width, 3, 2, groups),
            Residual(conv(width, width, 1), conv(width, width, 3, 1, groups), conv(width, width, 1, 1, 2)),
        ]
        channels = width
    return on_photos(nn.Sequential(*layers, head(channels, 100)), 160, 160)


def large_kernel():
    """Dense kernels of 11, 7, 5, 1x7 and 7x1, and depthwise ones of 7 and 13."""

    def mixer(channels, kernel):
        return Residual(
            conv(channels, channels, kernel, groups=channels, activation=nn.Identity),
            conv(channels, 2 * channels, 1, activation=nn.GELU),
            conv(2 * channels, channels, 1, activation=nn.Identity),
        )

    network = nn.Sequential(
        conv(3, 48, 11, 4),
        mixer(48, 7),
        mixer(48, 13),
        conv(48, 64, 7, 2),
        conv(64, 96, 5),
        Residual(conv(96, 96, (1, 7)), conv(96, 96, (7, 1))),
        mixer(96, 13),
        nn.MaxPool2d(3, 2),
        head(96, 100),
    )
    return on_photos(network)


def transposed():
    """An autoencoder whose decoder doubles the size with kernels of 4, 3 and 2."""
    layers = [conv(3, 24, 3, 2), conv(24, 48, 3, 2), conv(48, 96, 3, 2), conv(96, 128, 3, 2)]
    for inputs, outputs, kernel, padding, extra in ((128, 96, 4, 1, 0), (96, 48, 3, 1, 1), (48, 24, 2, 0, 0)):
        doubling = nn.ConvTranspose2d(inputs, outputs, kernel, 2, padding, extra)
        layers += [doubling, nn.BatchNorm2d(outputs), nn.LeakyReLU(0.2)]
    return on_photos(nn.Sequential(*layers, nn.ConvTranspose2d(24, 3, 4, 2, 1), nn.Tanh()), 192, 192)


def conv1d():
    """One second of sound, through strided, dilated, separable and transposed 1-D convolutions."""
    network = nn.Sequential(
        conv(1, 32, 15, 5, rank=1),
        conv(32, 64, 7, 4, rank=1),
        *(Residual(conv(64, 64, 3, dilation=dilation, rank=1)) for dilation in (1, 3, 9)),
        conv(64, 128, 5, 2, rank=1),
        Residual(conv(128, 128, 33, groups=128, rank=1), conv(128, 128, 1, activation=nn.SiLU, rank=1)),
        nn.ConvTranspose1d(128, 40, 8, 4, 2),
    )
    return on_noise(network, 1, 16000)


def dilated():
    """A segmentation network: dilated convolutions at an eighth of the size, then bilinear resizing."""
    network = nn.Sequential(
        conv(3, 16, 3, 2),
        conv(16, 40, 3, 2),
        conv(40, 72, 3, 2),
        *(Residual(conv(72, 72, 3, dilation=dilation)) for dilation in (2, 4, 8)),
        Residual(conv(72, 72, 3, groups=72, dilation=2), conv(72, 72, 1)),
        nn.Conv2d(72, 21, 1),
        nn.Upsample(scale_factor=4, mode="bilinear"),
    )
    return on_photos(network, 256, 256)


RECIPES = {
    "mobilenet_v2": lambda: torchvision_classifier("mobilenet_v2"),
    "mobilenet_v3_small": lambda: torchvision_classifier("mobilenet_v3_small"),
    "efficientnet_b0": lambda: torchvision_classifier("efficientnet_b0"),
    "vit_tiny": vit_tiny,
    "lstm": lambda: on_noise(Lstm(), 50, 40),
    "perceptron": perceptron,
    "odd_channels": odd_channels,
    "grouped": grouped,
    "large_kernel": large_kernel,
    "transposed": transposed,
    "conv1d": conv1d,
    "dilated": dilated,
}
