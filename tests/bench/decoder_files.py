"""A language model from Hugging Face in the forms that each engine takes. Each is written on first use."""

import json
import subprocess
from pathlib import Path

import catalogue
import huggingface_hub
from harness import TORCH_VENV


def source(repository):
    return Path(
        huggingface_hub.snapshot_download(repository, allow_patterns=["*.json", "*.safetensors", "*.txt"])
    )


def folder_of(repository):
    return catalogue.CACHE / repository.replace("/", "--")


def genai_folder(repository, precision):
    """As onnxruntime-genai's builder writes it. The settings appear after the model."""
    folder = folder_of(repository) / precision
    if not (folder / "genai_config.json").exists():
        flags = ["-i", source(repository), "-o", folder, "-p", precision, "-e", "cpu", "-c", folder / "cache"]
        subprocess.run(
            [TORCH_VENV / "bin/python", "-m", "onnxruntime_genai.models.builder", *flags],
            check=True,
            capture_output=True,
        )
    return folder


def write_llama(repository, config, path):
    """In float32, with no tokenizer. llama.cpp rotates neighbours, where the checkpoint rotates halves."""
    import gguf
    from safetensors.torch import load_file

    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(source(repository) / "model.safetensors").items():
        weights = tensor.float().numpy()
        if count := heads.get(name.split(".")[-2]):
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama_file(repository):
    """In Q4_0, or None if the model is not of Llama's architecture."""
    import llama_cpp

    config = json.loads((source(repository) / "config.json").read_text())
    path = folder_of(repository) / "q4_0.gguf"
    if config["model_type"] != "llama":
        return None
    if not path.exists():
        whole, draft = path.with_name("f32.gguf"), path.with_name("draft.gguf")
        write_llama(repository, config, whole)
        settings = llama_cpp.llama_model_quantize_default_params()
        settings.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0
        if llama_cpp.llama_model_quantize(bytes(whole), bytes(draft), settings) != 0:
            raise RuntimeError(f"llama.cpp cannot quantise {whole}")
        whole.unlink()
        draft.replace(path)
    return path
