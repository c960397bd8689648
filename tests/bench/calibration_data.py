"""Real inputs in two sets that share no source: one to calibrate with, and one to judge by.

The pictures are crops of photographs that come with scikit-image, scikit-learn and Matplotlib. The text is
Python's language reference, which comes with Python.
"""

import re
from pydoc_data.topics import topics

import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image
from skimage import data
from sklearn.datasets import load_sample_image

SAMPLES = 100


def photographs(judging):
    if judging:
        portrait = np.asarray(Image.open(get_sample_data("grace_hopper.jpg")))
        others = (data.chelsea, data.rocket, data.camera, data.gravel, data.clock)
        return [portrait, load_sample_image("flower.jpg"), *(load() for load in others)]
    others = (data.coffee, data.immunohistochemistry, data.hubble_deep_field, data.coins, data.brick)
    return [
        data.astronaut(),
        load_sample_image("china.jpg"),
        data.stereo_motorcycle()[0],
        *(load() for load in others),
    ]


def crops(height, width, judging=False, sources=None):
    """u8 [SAMPLES, height, width, 3]: a third to all of a photograph's side, and half are mirrored."""
    random = np.random.default_rng(int(judging))
    originals = [Image.fromarray(pixels).convert("RGB") for pixels in sources or photographs(judging)]
    pictures = []
    for number in range(SAMPLES):
        original = originals[number % len(originals)]
        scale = random.uniform(1 / 3, 1) * min(original.width / width, original.height / height)
        left, top = random.uniform(0, (original.width - scale * width, original.height - scale * height))
        box = (left, top, left + scale * width, top + scale * height)
        picture = np.asarray(original.resize((width, height), Image.Resampling.BILINEAR, box))
        pictures.append(picture[:, :: random.choice((1, -1))])
    return np.stack(pictures)


def normalised(pictures, mean, deviation):
    """With channels first."""
    return np.ascontiguousarray(((pictures / 255 - mean) / deviation).transpose(0, 3, 1, 2), np.float32)


def paragraphs(judging=False):
    """Of 40 words or more, from the first half of the topics or from the second."""
    found = dict.fromkeys(
        " ".join(paragraph.split())
        for topic in sorted(topics)
        for paragraph in topics[topic].split("\n\n")
        if len(re.findall("[a-z]{2,} ", paragraph)) >= 40
    )
    half = np.array_split(list(found), 2)[int(judging)]
    return [str(half[number * len(half) // SAMPLES]) for number in range(SAMPLES)]
