"""A new kind of job can make the model and the tokenizer that later jobs use."""

import shutil
from dataclasses import dataclass, replace

import tiny

from oolong.config.file import load_study
from oolong.executors.local import run_locally
from oolong.jobs.cost import Cost
from oolong.jobs.providers import ModelJob, ModelProvider, TokenizerProvider
from oolong.planning.plan import make_plan
from oolong.training.hardware import choose_hardware


@dataclass(frozen=True, eq=False)
class CopyModelJob(ModelJob):
    kind = "copy"

    folder: str

    def key_fields(self):
        return {"folder": self.folder}

    def cost(self, hardware):
        return Cost(1, 1)

    def run(self, context, out):
        shutil.copytree(self.folder, out / "model")
        return {}


def test_a_run_is_keyed_and_costed_before_its_model_and_tokenizer_exist(study, out):
    plan = make_plan(load_study(study | {"conditions": "original"}), out, choose_hardware())
    usual = plan.runs[0].job

    def run_on_copy_of(folder):
        copy = CopyModelJob("copy", folder)
        model = ModelProvider("copy", copy, usual.model.info, TokenizerProvider(job=copy))
        return replace(usual, model=model, tokens=replace(usual.tokens, tokenizer=model.tokenizer))

    job, absent = run_on_copy_of(study["models"][0]), run_on_copy_of("a folder that does not exist")
    assert len({usual.key, job.key, absent.key}) == 3 and absent.cost(plan.context.hardware).seconds > 1
    out.mkdir()
    assert not run_locally([*job.ancestors, job, *usual.ancestors, usual], plan.context)
    assert tiny.outputs(out)[job.key] == tiny.outputs(out)[usual.key]
