"""Saving an adapted model, with its heads, its pooling, its record and a model card."""

import shutil
from dataclasses import asdict
from pathlib import Path

from oolong.adaptation.base import Candidate
from oolong.adaptation.card import corrected_card, model_card
from oolong.adaptation.record import CORRECTED, RECORD, Record
from oolong.adaptation.request import Request
from oolong.common.files import atomic_folder, write_json, write_text


def write_folder(adapted: Candidate, request: Request, copied: dict[str, Path], record: Record, out: Path) -> None:
    """Write the folder `out`, with the `copied` files of the original under their names."""
    original = request.model.location
    if record.chosen == CORRECTED:
        card = corrected_card(original, record)
    else:
        card = model_card(adapted, original, request.donor.location if request.donor else None, record)
    model = adapted.model
    with atomic_folder(out) as folder:
        model.save(model.with_heads_of(original) if adapted.keeps_heads else model.language_model(0), folder)
        if adapted.save_more:
            adapted.save_more(folder)
        if adapted.evidence:
            adapted.evidence.save(folder)
        for name, path in copied.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / name)
        write_json(folder / RECORD, asdict(record))
        write_text(folder / "README.md", card)
