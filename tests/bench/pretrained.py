"""Networks with their published weights, from Hugging Face, on real photographs, text and speech."""

import torch
from recipes import ROWS, Recipe, photos

MINILM = "sentence-transformers/all-MiniLM-L6-v2"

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

    return Recipe(timm.create_model(name, pretrained=True), {"image": photos(224, 224)}, ["logits"])


def minilm(free_length=False):
    """Each row is another paragraph, cut or padded to 128 tokens. Later rows have more padding."""
    from transformers import AutoModel, AutoTokenizer

    paragraphs = [" ".join((SENTENCES * 3)[row % 8 :][: ROWS - row]) for row in range(ROWS)]
    tokenizer = AutoTokenizer.from_pretrained(MINILM)
    tokens = tokenizer(paragraphs, padding="max_length", truncation=True, max_length=128, return_tensors="pt")
    inputs = {name: tokens[name] for name in ("input_ids", "attention_mask", "token_type_ids")}
    free = {name: {1: "seq"} for name in inputs if free_length}
    return selected(AutoModel.from_pretrained(MINILM), inputs, ["last_hidden_state"], free)


RECIPES = {
    "resnet18": lambda: timm_classifier("resnet18.a1_in1k"),
    "resnet50": lambda: timm_classifier("resnet50.a1_in1k"),
    "minilm": minilm,
    "minilm_free_length": lambda: minilm(free_length=True),
}
