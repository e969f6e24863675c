"""Published models through both entries."""

import random

import pytest
import torch

from support.runtimes import ENTRIES, assert_like_eager
from willrun.torch import static

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("error::willrun.torch.FallbackWarning"),
]
in_every_way = pytest.mark.parametrize(
    ("entry", "exact"), [(entry, exact) for entry in ENTRIES for exact in (True, False)]
)


@pytest.fixture
def checkpoints():
    from support import checkpoints

    with torch.no_grad():
        yield checkpoints


@in_every_way
def test_minilm(checkpoints, entry, exact):
    model, tokenizer = checkpoints.minilm()
    fast = ENTRIES[entry](model, exact)
    batches = [["a red fox", "a blue sky"], ["one more day", "two less days"], ["no", "a big dog"]]
    for texts in batches * 2:  # the last needs a mask, and has the others' shape
        inputs = tokenizer(texts, padding=True, return_tensors="pt")
        found, expected = fast(**inputs), model(**inputs)
        assert type(found) is type(expected)
        assert_like_eager(found, expected, exact, tolerance=1e-4)
    assert fast.plan_count > 0


@in_every_way
def test_distilgpt2_generates_with_its_cache(checkpoints, entry, exact):
    model, tokenizer = checkpoints.distilgpt2()

    def generate(prompt):
        found = model.generate(
            **tokenizer(prompt, return_tensors="pt"),
            max_new_tokens=6,
            output_logits=True,
            return_dict_in_generate=True,
            pad_token_id=tokenizer.eos_token_id,
        )
        return found.sequences, found.logits

    prompts = ["The cat sat on", "My name is not what you think"]
    expected = [generate(prompt) for prompt in prompts]
    forward = model.forward
    model.forward = fast = ENTRIES[entry](forward, exact)
    fast.__wrapped__ = forward  # generate reads its signature
    assert_like_eager([generate(prompt) for prompt in prompts], expected, exact, tolerance=1e-4)
    assert fast.plan_count >= 6
    if entry == "direct":
        assert fast.counters.traces == 2  # a prompt, and a step


@in_every_way
def test_resnet18(checkpoints, entry, exact):
    model = checkpoints.resnet18()
    fast = ENTRIES[entry](model, exact)
    for _ in range(2):
        image = checkpoints.image()
        assert_like_eager(fast(image), model(image), exact, tolerance=1e-4)
    assert fast.plan_count == 1


def test_minilm_is_traced_for_a_batch_and_for_one_text(checkpoints):
    model, tokenizer = checkpoints.minilm()
    fast, draw = static(model), random.Random(0)
    for batch in [3, 1, 2, 8, 1, 5, 4, 1]:
        texts = ["word " * length for length in draw.sample(range(1, 30), batch)]
        inputs = tokenizer(texts, padding=True, return_tensors="pt")
        assert_like_eager(fast(**inputs), model(**inputs), False, tolerance=1e-4)
    assert (fast.counters.traces, fast.counters.hits) == (2, 6)
