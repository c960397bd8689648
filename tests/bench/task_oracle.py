"""`task_oracle.py KIND REPOSITORY` prints, as JSON, what `transformers` gives for those samples."""

import json
import sys

import task_samples as samples
import torch
import transformers as library


def embeddings(repository):
    tokenizer, model = (
        library.AutoTokenizer.from_pretrained(repository),
        library.AutoModel.from_pretrained(repository),
    )
    for text in samples.TEXTS:
        tokens = tokenizer(text, return_tensors="pt", truncation=True, max_length=128)
        yield model(**tokens).last_hidden_state[0].mean(0).tolist()


def text_labels(repository):
    classify = library.pipeline("text-classification", repository, top_k=None)
    for text in samples.TEXTS:
        yield {one["label"]: one["score"] for one in classify([text])[0]}


def picture_scores(repository):
    processor = library.AutoImageProcessor.from_pretrained(repository, backend="pil")
    model = library.AutoModelForImageClassification.from_pretrained(repository)
    for pixels in samples.photographs():
        yield model(**processor(pixels, return_tensors="pt")).logits[0].softmax(0).tolist()


def replies(repository):
    tokenizer = library.AutoTokenizer.from_pretrained(repository)
    model = library.AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
    for chat in samples.CHATS:
        messages = []
        for role, text in chat:
            messages.append({"role": role, "content": text})
            if role == "user":
                prompt = tokenizer.apply_chat_template(
                    messages, add_generation_prompt=True, return_tensors="pt"
                )
                ids = model.generate(**prompt, do_sample=False, max_new_tokens=samples.NEW_TOKENS)
                reply = tokenizer.decode(ids[0, prompt["input_ids"].shape[1] :], skip_special_tokens=True)
                messages.append({"role": "assistant", "content": reply})
        yield [message["content"] for message in messages if message["role"] == "assistant"]


def continuations(repository):
    tokenizer = library.AutoTokenizer.from_pretrained(repository)
    has_encoder = library.AutoConfig.from_pretrained(repository).is_encoder_decoder
    model = (library.AutoModelForSeq2SeqLM if has_encoder else library.AutoModelForCausalLM).from_pretrained(
        repository
    )
    for text in samples.PROMPTS:
        prompt = tokenizer(text, return_tensors="pt")
        ids = model.generate(**prompt, do_sample=False, max_new_tokens=samples.NEW_TOKENS)[0]
        yield tokenizer.decode(
            ids[0 if has_encoder else prompt["input_ids"].shape[1] :], skip_special_tokens=True
        )


def windowed_transcripts(repository):
    processor = library.AutoProcessor.from_pretrained(repository)
    model = library.AutoModelForSpeechSeq2Seq.from_pretrained(repository)
    for sound in samples.recordings():
        is_long = sound.size > 30 * samples.RATE
        whole = {"truncation": False, "padding": "longest", "return_attention_mask": True} if is_long else {}
        features = processor(sound, sampling_rate=samples.RATE, return_tensors="pt", **whole)
        ids = model.generate(**features, return_timestamps=is_long)[0]
        yield processor.decode(ids, skip_special_tokens=True).strip()


def ctc_transcripts(repository):
    transcribe = library.pipeline("automatic-speech-recognition", repository)
    for sound in samples.short_recordings():
        yield transcribe(sound)["text"]


if __name__ == "__main__":
    with torch.no_grad():
        print(json.dumps(list(globals()[sys.argv[1]](sys.argv[2]))))
