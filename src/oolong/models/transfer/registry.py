"""The transfer methods by name. For each kind of word-level model, the first one listed is its default."""

from oolong.models.transfer import features, tuning
from oolong.models.transfer.base import TransferMethod

DEFAULT_METHOD = tuning.FullFinetuning()
SCRATCH = features.Scratch()
METHODS: dict[str, TransferMethod] = {
    method.name: method
    for method in (
        SCRATCH,
        features.FrozenVectors(),
        features.TunedVectors(),
        features.CoveFeatures(),
        features.ElmoFeatures(),
        tuning.RandomWeights(),
        features.FrozenTransformer(),
        features.Probe(),
        tuning.Lora(),
        DEFAULT_METHOD,
    )
}
