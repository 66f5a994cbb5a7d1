"""A model that was fine-tuned before keeps its head where the labels match by name."""

import numpy as np
import pytest
import tiny
import torch
import transformers

import oolong
from oolong.common.errors import InputError
from oolong.models.heads.labels import SequenceHead, SpanHead, WordHead
from oolong.models.location import locate
from oolong.models.source import ModelSource
from oolong.models.transfer.base import TaskVocabulary
from oolong.models.transfer.registry import METHODS

CLASSES = sorted(set(tiny.LABELS))
UNCHANGED = {"learning_rates": 1e-12, "epochs": 1}


@pytest.fixture
def tuned(tmp_path):
    """Save a model with a random head, and return its folder and the network."""

    def save(base, head, labels):
        names = dict(enumerate(labels))
        torch.manual_seed(1)
        network = head.network_class(None).from_pretrained(
            base, id2label=names, label2id={n: i for i, n in names.items()}
        )
        for parameter in network.parameters():
            parameter.data = parameter.data + 0.1 * torch.randn_like(parameter)
        folder = tmp_path / "tuned"
        network.save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(base).save_pretrained(folder)
        return folder, network.eval()

    return save


@pytest.mark.parametrize("head", [SequenceHead(), WordHead()], ids=lambda head: head.name)
@pytest.mark.parametrize("name", ["bert", "roberta", "distilbert", "deberta-v3", "gpt2"])
def test_each_label_keeps_its_output(zoo, tuned, name, head):
    folder, network = tuned(zoo.subword_folder(name) if name == "gpt2" else zoo.folder(name), head, ["a", "b", "c"])
    source = ModelSource(locate(str(folder), folder))
    assert (source.info.head_class, source.info.head_labels) == (head.auto_class, ["a", "b", "c"])
    model = source.with_trained_head(source.load(), [2, 0])
    ids = torch.tensor([[7, 8, 9, 10]])
    found = head.build(model, ["c", "a"], seed=0).eval()(ids).logits
    torch.testing.assert_close(found, network(ids).logits[..., [2, 0]])


def test_a_label_that_the_head_lacks_starts_between_the_others(zoo, tuned):
    folder, network = tuned(zoo.folder("bert"), WordHead(), ["a", "b", "c"])
    source = ModelSource(locate(str(folder), folder))
    model = source.with_trained_head(source.load(), [2, None, 0])
    ids = torch.tensor([[7, 8, 9, 10]])
    a, _, c = network(ids).logits.unbind(-1)
    found = WordHead().build(model, ["c", "new", "a"], seed=0).eval()(ids).logits
    torch.testing.assert_close(found, torch.stack([c, (a + c) / 2, a], -1))


def test_lora_trains_a_kept_head(zoo, tuned):
    folder, network = tuned(zoo.folder("bert"), SequenceHead(), ["a", "b"])
    source = ModelSource(locate(str(folder), folder))
    model = source.with_trained_head(source.load(), [1, 0])
    built = METHODS["lora"].build(model, SequenceHead(), ["b", "a"], TaskVocabulary(model.tokenizer), 0)
    weight = built.forward.model.classifier.weight
    assert weight.requires_grad and torch.equal(weight, network.classifier.weight.flip(0))


@pytest.mark.parametrize(("finetune", "regime"), [({"epochs": 0}, "direct"), (UNCHANGED, "continued")])
def test_a_study_starts_from_the_models_own_predictions(study, zoo, tuned, tmp_path, out, finetune, regime):
    folder, network = tuned(zoo.folder("roberta"), SequenceHead(), [name.upper() for name in reversed(CLASSES)])
    study |= {"models": [folder], "conditions": "original", "regimes": regime, "finetune": finetune}
    study["continued"]["new_head"] = True
    report = oolong.run(study, out)
    assert any("keeps its head for toy" in note for note in report.notes)
    texts = [line.rpartition(",")[0] for line in (tmp_path / "dev.csv").read_text().splitlines()[1:]]
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(texts, padding=True, return_tensors="pt")
    (logits,) = tiny.outputs(out).values()
    np.testing.assert_allclose(logits, network(**inputs).logits.flip(1).detach(), atol=1e-4)


def test_a_reader_keeps_its_head(study, zoo, tuned, tmp_path, out):
    folder, network = tuned(zoo.subword_folder("bert"), SpanHead(), ["LABEL_0", "LABEL_1"])
    study |= {"models": [folder], "conditions": "original", "tasks": [tiny.write_tasks(tmp_path)["qa"]]}
    oolong.run(study | {"finetune": UNCHANGED | {"keep_models": True}}, out)
    (kept,) = out.glob("jobs/*/model")
    torch.testing.assert_close(SpanHead().load(kept).qa_outputs.weight, network.qa_outputs.weight)


@pytest.mark.parametrize(
    ("head", "labels", "task", "method", "note"),
    [
        (SequenceHead(), ["LABEL_0", "LABEL_1"], {}, "finetune", "match them in the task's `label_words`"),
        (SequenceHead(), ["x", "y"], {"label_words": dict(zip(CLASSES, "yx", strict=True))}, "lora", "keeps its head"),
        (SequenceHead(), [CLASSES[0], "other"], {}, "finetune", "not used for toy: its outputs are"),
        (SequenceHead(), ["other", *CLASSES], {}, "finetune", "keeps its head"),
        (SequenceHead(), CLASSES, {}, "frozen", "a head of its own"),
        (WordHead(), CLASSES, {}, "finetune", "another kind of head"),
        (WordHead(), ["I-NP", "O", "B-NP"], "chunks", "finetune", "keeps its head"),
        (
            WordHead(),
            ["B-VP", "O", "B-NP"],
            "chunks",
            "finetune",
            "keeps its head for chunks, with new outputs for I-NP",
        ),
    ],
)
def test_the_plan_says_whether_the_head_is_kept(study, zoo, tuned, tmp_path, out, head, labels, task, method, note):
    folder, _ = tuned(zoo.folder("bert"), head, labels)
    task = tiny.write_tasks(tmp_path)[task] if isinstance(task, str) else study["tasks"][0] | task
    notes = oolong.plan(study | {"models": [{"name": folder, "method": method}], "tasks": [task]}, out)["notes"]
    (found,) = (each for each in notes if "already fine-tuned" in each)
    assert note in found


@pytest.mark.parametrize("labels", [["LABEL_0", "LABEL_1"], ["other", CLASSES[0]]])
def test_a_model_with_other_labels_is_not_scored_as_it_is(study, zoo, tuned, out, labels):
    folder, _ = tuned(zoo.folder("bert"), SequenceHead(), labels)
    with pytest.raises(InputError, match="can't be scored as it is"):
        oolong.plan(study | {"models": [folder], "finetune": {"epochs": 0}}, out)
