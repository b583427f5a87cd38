"""Tiny checkpoints with random weights, in each format that Pliant loads."""

import io
import json
import string
import sys
from pathlib import Path

OPEN_CLIP = {
    "embed_dim": 32,
    "vision_cfg": {"image_size": 32, "layers": 1, "width": 32, "head_width": 16, "patch_size": 8},
    "text_cfg": {"context_length": 32, "vocab_size": 49408, "width": 32, "heads": 2, "layers": 1},
}
_TOWER = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
_VISION = {**_TOWER, "image_size": 32, "patch_size": 8}


def _random_model(build, *arguments, seed=0, **settings):
    """Build a model whose weights follow from the seed, and are large enough to set different inputs well apart."""
    import torch

    # A constructor draws from the global generator, and some of what it draws stays, such as CLIP's class token.
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = build(*arguments, **settings)

    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim > 1:
                fan_in = parameter[0].numel()
                parameter.copy_(torch.randn(parameter.shape, generator=generator) * 1.5 / fan_in**0.5)
    return model.eval()


def deepen(folder, layers=3, dtype="float32", shard_size="1GB", **settings):
    """Rewrite a transformers model with more layers, and with random biases and norms too, so that none goes unused."""
    import torch
    import transformers

    config = transformers.AutoConfig.from_pretrained(folder)
    for tower in (config.text_config, config.vision_config):
        tower.update({"num_hidden_layers": layers, **settings})
    model = _random_model(transformers.AutoModel.from_config, config)
    generator = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter += 0.2 * torch.randn(parameter.shape, generator=generator)
    (folder / "model.safetensors").unlink()
    model.to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size=shard_size)
    return folder


def write_clip(folder, seed=0, context=48):
    """Write a transformers CLIP with a byte-pair tokenizer and a centre crop, and return its folder."""
    import transformers

    letters = string.ascii_lowercase + string.digits + string.punctuation
    word_endings = [letter + "</w>" for letter in letters]
    tokens = [*letters, *word_endings, "<|startoftext|>", "<|endoftext|>"]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    tokenizer = transformers.CLIPTokenizer(vocabulary, [], model_max_length=context)
    text = {
        **_TOWER,
        "bos_token_id": vocabulary["<|startoftext|>"],
        "eos_token_id": vocabulary["<|endoftext|>"],
        "vocab_size": len(vocabulary),
        "max_position_embeddings": context,
    }
    config = transformers.CLIPConfig(text_config=text, vision_config=_VISION, projection_dim=32)
    _random_model(transformers.CLIPModel, config, seed=seed).save_pretrained(folder)
    images = transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size={"height": 32, "width": 32})
    transformers.CLIPProcessor(images, tokenizer).save_pretrained(folder)
    return folder


def write_siglip(folder):
    """Write a transformers SigLIP with a SentencePiece tokenizer, and return its folder."""
    import sentencepiece
    import transformers

    model = io.BytesIO()
    sentences = iter(["the quick brown fox jumps over a lazy dog 0123456789"] * 20)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=sentences,
        model_writer=model,
        vocab_size=41,
        minloglevel=2,
        hard_vocab_limit=False,
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "spiece.model").write_bytes(model.getvalue())
    tokenizer = transformers.SiglipTokenizer(str(folder / "spiece.model"), model_max_length=48)
    text = {**_TOWER, "vocab_size": 64, "max_position_embeddings": 48}
    config = transformers.SiglipConfig(text_config=text, vision_config=_VISION)
    _random_model(transformers.SiglipModel, config).save_pretrained(folder)
    images = transformers.SiglipImageProcessor(size={"height": 32, "width": 32})
    transformers.SiglipProcessor(images, tokenizer).save_pretrained(folder)
    return folder


def write_siglip2(folder):
    """Write a SigLIP 2: the network of SigLIP with Gemma's tokenizer. Its patches leave out the last two pixels."""
    import transformers

    tokens = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "▁", *string.ascii_lowercase, *"0123456789!'"]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    tokenizer = transformers.GemmaTokenizer(vocabulary, [], add_eos_token=True, padding_side="right")
    tokenizer.model_max_length = 48
    text = {**_TOWER, "vocab_size": 64, "max_position_embeddings": 48}
    config = transformers.SiglipConfig(text_config=text, vision_config={**_VISION, "image_size": 34})
    _random_model(transformers.SiglipModel, config).save_pretrained(folder)
    images = transformers.SiglipImageProcessor(size={"height": 34, "width": 34}, resample=2)
    transformers.SiglipProcessor(images, tokenizer).save_pretrained(folder)
    return folder


def write_open_clip(folder, config=OPEN_CLIP, preprocess=None):
    """Write an open_clip folder with its configuration and a pickled state dict, and return the model."""
    import open_clip
    import torch

    folder.mkdir(parents=True, exist_ok=True)
    settings = {"model_cfg": config, "preprocess_cfg": preprocess or {}}
    (folder / "open_clip_config.json").write_text(json.dumps(settings))
    model = _random_model(open_clip.create_model, f"local-dir:{folder}", load_weights=False)
    torch.save(model.state_dict(), folder / "open_clip_pytorch_model.bin")
    return model


if __name__ == "__main__":
    write_clip(Path(sys.argv[1]))
