"""The first inputs of the target that reads a model's folder. folder.cpp has the models, in this order."""

import json

WORDS = {word: number for number, word in enumerate(["<pad>", "|", "a", "B", "<s>", "</s>", "[UNK]"])}
END = {"content": "</s>", "special": True}
TEXT = {
    "tokenizer.json": {"model": {"vocab": WORDS, "unk_token": "[UNK]"}, "added_tokens": [END]},
    "config.json": {"max_position_embeddings": 20, "hidden_size": 4, "num_attention_heads": 2},
}
TEMPLATE = "{% for m in messages %}{{ m.role ~ m.content ~ eos_token }}{% endfor %}assistant"
MEL = {"sampling_rate": 100, "n_fft": 8, "hop_length": 4, "feature_size": 2, "chunk_length": 1}
IDS = {
    "decoder_start_token_id": 4,
    "eos_token_id": [5, 6],
    "suppress_tokens": [1],
    "begin_suppress_tokens": [],
}
SPEECH = IDS | {"no_timestamps_token_id": 10, "lang_to_id": {"<|en|>": 7, "<|de|>": 8}}
SPEECH |= {"task_to_id": {"transcribe": 9}, "max_initial_timestamp_index": 2}
PIXELS = {"image_mean": [0.5, 0.4, 0.3], "image_std": 0.2, "rescale_factor": 0.01, "resample": 3}

ENCODER = [
    TEXT
    | {
        "modules.json": [{"path": f"1_{kind}", "type": f"m.{kind}"} for kind in ("Pooling", "Normalize")],
        "1_Pooling/config.json": {"pooling_mode_mean_tokens": False, "pooling_mode_cls_token": True},
        "sentence_bert_config.json": {"max_seq_length": 7, "do_lower_case": False},
        "config_sentence_transformers.json": {"default_prompt_name": None, "truncate_dim": 0},
    },
    TEXT | {"tokenizer_config.json": {"model_max_length": 1e30, "added_tokens_decoder": {"5": END}}},
]
LABELS = {"id2label": {"0": "a", "2": "c", "1": "b"}, "problem_type": "multi_label_classification"}
CLASSIFIER = [TEXT | {"config.json": LABELS | {"n_positions": 9}}]
PICTURE = [
    {"preprocessor_config.json": PIXELS | geometry, "config.json": LABELS | {"num_channels": 3}}
    for geometry in (
        {"size": {"height": 4, "width": 6}, "do_flip_channel_order": True},
        {"size": 8, "crop_pct": 0.875},
        {"size": {"shortest_edge": 9}, "do_center_crop": True, "crop_size": 4},
    )
]
SAMPLING = {"top_k": 3, "top_p": 0.9, "repetition_penalty": 1.1, "max_new_tokens": 5, "do_sample": True}
DECODER = [
    TEXT | {"generation_config.json": IDS | SAMPLING, "chat_template.jinja": TEMPLATE},
    TEXT | {"tokenizer_config.json": {"chat_template": TEMPLATE, "eos_token": END}},
    TEXT
    | {
        "chat_template.json": {"chat_template": [{"name": "default", "template": TEMPLATE}]},
        "special_tokens_map.json": {"eos_token": "</s>"},
        "genai_config.json": {
            "model": {"context_length": 9, "decoder": {"head_size": 2}},
            "search": SAMPLING,
        },
    },
]
BOTH = [TEXT | {"generation_config.json": IDS | {"forced_bos_token_id": 3}}]
WINDOWED = [
    TEXT
    | {
        "config.json": {"max_target_positions": 12, "head_dim": 2},
        "preprocessor_config.json": MEL,
        "generation_config.json": SPEECH | choices,
    }
    for choices in ({"language": "de", "task": "transcribe"}, {"forced_decoder_ids": [[1, None], [2, 9]]})
]
CTC = [
    {
        "preprocessor_config.json": {"sampling_rate": 8000, "do_normalize": True, "feature_size": 1},
        "vocab.json": WORDS,
        "tokenizer_config.json": {"do_lower_case": True, "word_delimiter_token": "|", "eos_token": END},
    }
]
FOLDERS = [ENCODER, CLASSIFIER, PICTURE, DECODER, BOTH, WINDOWED, CTC, [{"preprocessor_config.json": MEL}]]


def folder_seeds(_folder):
    for choice, folders in enumerate(FOLDERS):
        for files in folders:
            lines = (
                f"{name} {one if isinstance(one, str) else json.dumps(one)}" for name, one in files.items()
            )
            yield "\n".join([str(choice), *lines]).encode()


SEEDS = {"folder": folder_seeds}
