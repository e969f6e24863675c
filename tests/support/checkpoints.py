"""Published models, downloaded into Hugging Face's own cache."""

import timm
import torch
import transformers

from specimens import UnavailableError

SENTENCE = "The static runtime gives the same answer as eager, and it needs no compiler at all. "


def _downloaded(load, name, **options):
    try:
        return load(name, **options)
    except OSError as error:
        raise UnavailableError(f"{name} cannot be downloaded: {error}") from None


def _with_tokenizer(kind, name):
    model = _downloaded(kind.from_pretrained, name).eval()
    return model, _downloaded(transformers.AutoTokenizer.from_pretrained, name)


def minilm():
    return _with_tokenizer(transformers.AutoModel, "sentence-transformers/all-MiniLM-L6-v2")


def distilgpt2():
    return _with_tokenizer(transformers.AutoModelForCausalLM, "distilbert/distilgpt2")


def cross_encoder():
    kind = transformers.AutoModelForSequenceClassification
    return _with_tokenizer(kind, "cross-encoder/ms-marco-MiniLM-L6-v2")


def smollm2():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model, tokenizer = _with_tokenizer(transformers.AutoModelForCausalLM, name)
    return model.float(), tokenizer


def resnet18():
    return _downloaded(timm.create_model, "resnet18.a1_in1k", pretrained=True).eval()


def tokens(tokenizer, length):
    return dict(tokenizer(SENTENCE * 9, truncation=True, max_length=length, return_tensors="pt"))


def image():
    return torch.randn(1, 3, 224, 224)
