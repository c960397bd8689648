"""Networks with their published weights, from Hugging Face, on real photographs, text and speech."""

import wave

import huggingface_hub
import numpy as np
import torch
from catalogue import Unavailable, corpus_file
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from recipes import CENTRED, ROWS, Recipe, photos

SENTENCES = (
    "The ferry left the harbour an hour late because of the fog.",
    "Thick mist delayed the boat's departure.",
    "Knead the dough for ten minutes, then let it rest under a damp cloth.",
    "A compiler turns source code into instructions that a processor can run.",
    "The orchestra tuned up while the audience was still finding its seats.",
    "Interest rates rose for the third time this year.",
    "Bees find their way home by the angle of the sun.",
    "She repaired the bicycle with a borrowed spanner.",
)
PROMPT = "When the ferry finally reached the island, the captain told us that"


def download(repository, file):
    try:
        return huggingface_hub.hf_hub_download(repository, file)
    except (LocalEntryNotFoundError, HfHubHTTPError) as error:
        raise Unavailable(f"{repository} cannot be had from Hugging Face ({type(error).__name__})") from error


def reachable(repository):
    """Tells a missing network from a failure of the export, which the libraries' own errors do not."""
    download(repository, "config.json")
    return repository


class Selected(torch.nn.Module):
    """A transformers model as a function from positional inputs to some fields of its result."""

    def __init__(self, model, inputs, outputs):
        super().__init__()
        self.model, self.inputs, self.outputs = model, list(inputs), outputs

    def forward(self, *tensors):
        result = self.model(**dict(zip(self.inputs, tensors, strict=True)))
        return tuple(result[name] for name in self.outputs)


def selected(model, inputs, outputs, free=None):
    return Recipe(Selected(model, inputs, outputs), inputs, outputs, free or {})


def timm_classifier(name):
    import timm

    reachable(f"timm/{name}")
    return Recipe(timm.create_model(name, pretrained=True), {"image": photos(224, 224)}, ["logits"])


def minilm(free_length=False, attention="eager"):
    """Each row is another paragraph, cut or padded to 128 tokens. Later rows have more padding.

    The library's default attention, "sdpa", exports with extra nodes that slow ONNX Runtime down, which would
    flatter us in the benchmark.
    """
    from transformers import AutoModel, AutoTokenizer

    paragraphs = [" ".join((SENTENCES * 3)[row % 8 :][: ROWS - row]) for row in range(ROWS)]
    repository = reachable("sentence-transformers/all-MiniLM-L6-v2")
    tokenizer = AutoTokenizer.from_pretrained(repository)
    tokens = tokenizer(paragraphs, padding="max_length", truncation=True, max_length=128, return_tensors="pt")
    inputs = {name: tokens[name] for name in ("input_ids", "attention_mask", "token_type_ids")}
    free = {name: {1: "seq"} for name in inputs if free_length}
    model = AutoModel.from_pretrained(repository, attn_implementation=attention)
    return selected(model, inputs, ["last_hidden_state"], free)


def image_classifier(repository, *statistics):
    from transformers import AutoModelForImageClassification

    model = AutoModelForImageClassification.from_pretrained(reachable(repository))
    return selected(model, {"pixel_values": photos(224, 224, *statistics)}, ["logits"])


def whisper_encoder():
    from transformers import WhisperFeatureExtractor, WhisperModel

    with wave.open(str(corpus_file("gtcrn/enh.wav"))) as file:
        sound = np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(32768)
    repository = reachable("openai/whisper-tiny")
    features = WhisperFeatureExtractor.from_pretrained(repository)(
        sound, sampling_rate=16000, return_tensors="pt"
    )
    encoder = WhisperModel.from_pretrained(repository).encoder
    return selected(encoder, {"input_features": features["input_features"]}, ["last_hidden_state"])


class CachedDecoder(torch.nn.Module):
    """One step of a language model, with each layer's keys and values as plain inputs and outputs."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask, position_ids, *past):
        from transformers import DynamicCache

        cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = self.model(
            input_ids, attention_mask=attention_mask, position_ids=position_ids, past_key_values=cache
        ).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def distilgpt2():
    """The ports are those that Optimum gives such a model. The inputs are a prompt, after three tokens."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    repository = reachable("distilbert/distilgpt2")
    model = AutoModelForCausalLM.from_pretrained(repository)
    prompt = AutoTokenizer.from_pretrained(repository)(PROMPT, return_tensors="pt")["input_ids"]
    config, past, total = model.config, 3, 3 + prompt.shape[1]
    inputs = {
        "input_ids": prompt,
        "attention_mask": torch.ones(1, total, dtype=torch.int64),
        "position_ids": torch.arange(past, total)[None],
    }
    free = {"input_ids": {1: "seq"}, "attention_mask": {1: "total"}, "position_ids": {1: "seq"}}
    caches = [f"{layer}.{kind}" for layer in range(config.n_layer) for kind in ("key", "value")]
    for cache in caches:
        inputs[f"past.{cache}"] = torch.zeros(1, config.n_head, past, config.n_embd // config.n_head)
        free[f"past.{cache}"] = {2: "past"}
    return Recipe(CachedDecoder(model), inputs, ["logits", *(f"present.{cache}" for cache in caches)], free)


# ONNX files as their publishers exported them. They take the inputs of minilm.
PUBLISHED = {
    "minilm_published": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm_quantized": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
}

RECIPES = {
    "resnet18": lambda: timm_classifier("resnet18.a1_in1k"),
    "resnet50": lambda: timm_classifier("resnet50.a1_in1k"),
    "mobilenet_v2_trained": lambda: timm_classifier("mobilenetv2_100.ra_in1k"),
    "minilm": minilm,
    "minilm_free_length": lambda: minilm(free_length=True),
    "minilm_sdpa": lambda: minilm(free_length=True, attention="sdpa"),
    "resnet50_transformers": lambda: image_classifier("microsoft/resnet-50"),
    "vit_base": lambda: image_classifier("google/vit-base-patch16-224", CENTRED),
    "whisper_encoder": whisper_encoder,
    "distilgpt2": distilgpt2,
}
