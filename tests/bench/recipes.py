"""What the exporter needs to know of a PyTorch network, and the sample data that networks share."""

from dataclasses import dataclass, field

import numpy as np
import torch
from sklearn.datasets import load_sample_images

ROWS = 16

# The mean and deviation of each colour.
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
CENTRED = ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))


@dataclass
class Recipe:
    network: torch.nn.Module
    inputs: dict[str, torch.Tensor]  # in the order of the arguments, with several rows
    outputs: list[str]
    free: dict[str, dict[int, str]] = field(default_factory=dict)  # by input, its free axes but the batch


def photos(height, width, statistics=IMAGENET):
    """Normalised crops of scikit-learn's two photographs, a temple and a flower, in turn."""
    originals = torch.from_numpy(np.stack(load_sample_images().images)).permute(0, 3, 1, 2) / 255
    crops = []
    for step in range(ROWS // 2):
        margin = 15 * step
        window = originals[:, :, margin : 427 - margin, 106 + margin : 533 - margin]
        crops.append(
            torch.nn.functional.interpolate(window, (height, width), mode="bilinear", antialias=True)
        )
    mean, deviation = (torch.tensor(values).view(1, 3, 1, 1) for values in statistics)
    return ((torch.cat(crops) - mean) / deviation).contiguous()


def calibrated(network, inputs):
    """Gives an untrained network's batch normalisations the statistics of the inputs.

    With the initial ones, activations shrink layer by layer until the output ignores the input, and a
    comparison of outputs shows nothing.
    """
    network.eval()
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(layer.weight, 0.5, 1)
            torch.nn.init.normal_(layer.bias, 0.2, 0.2)
            layer.momentum = None
            layer.train()
    with torch.no_grad():
        network(inputs[:4])
    return network.eval()
