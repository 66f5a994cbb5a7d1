"""Rebuild the shipped ordering models: python scripts/build_order_models.py FOLDER_OF_UD_TREEBANKS

Each is fitted to the largest of its treebank's train and dev files, and tested on the test file. A treebank
with only a test file gives its first four fifths to fitting, and the rest to testing.
"""

import sys
import tempfile
from pathlib import Path

import oolong
from oolong.shifts.galactic.model import SHIPPED

TREEBANKS = {
    "ja": ("UD_Japanese-GSD", "Omura, Miyao, Kanayama, Matsuda et al.", "CC BY-SA 4.0"),
    "fr": ("UD_French-GSD", "de Marneffe, Guillaume, McDonald et al.", "CC BY-SA 4.0"),
    "en": ("UD_English-EWT", "Silveira, Dozat, Manning, Schuster et al.", "CC BY-SA 4.0"),
    "nl": ("UD_Dutch-Alpino", "Zeman, Žabokrtský, Bouma and van Noord", "CC BY-SA 4.0"),
    "es": ("UD_Spanish-GSD", "Ballesteros, Martínez Alonso, McDonald et al.", "CC BY-SA 4.0"),
    "zh": ("UD_Chinese-GSDSimp", "Qi and Yasuoka", "CC BY-SA 4.0"),
    "tr": ("UD_Turkish-BOUN", "Marşan, Akkurt, Türk et al.", "CC BY-SA 4.0"),
    "ga": ("UD_Irish-IDT", "Lynn, Foster, McGuinness et al.", "CC BY-SA 3.0"),
    "hi": ("UD_Hindi-PUD", "Uszkoreit, Macketanz, Burchardt et al.", "CC BY-SA 3.0"),
    "ar": ("UD_Arabic-PUD", "Uszkoreit, Macketanz, Burchardt et al.", "CC BY-SA 3.0"),
}


def splits(folder: Path, scratch: Path) -> tuple[Path, Path]:
    (test,) = folder.glob("*-test.conllu")
    if others := [*folder.glob("*-train.conllu"), *folder.glob("*-dev.conllu")]:
        return others[0], test
    sentences = test.read_text(encoding="utf-8").strip().split("\n\n")
    cut = len(sentences) * 4 // 5
    train, held_out = scratch / test.name, scratch / "held-out.conllu"
    train.write_text("\n\n".join(sentences[:cut]), encoding="utf-8")
    held_out.write_text("\n\n".join(sentences[cut:]), encoding="utf-8")
    return train, held_out


def main(root: Path) -> None:
    for language, (name, authors, licence) in TREEBANKS.items():
        with tempfile.TemporaryDirectory(dir=SHIPPED) as scratch:
            train, held_out = splits(root / name, Path(scratch))
            credit = f"Derived from {name}, by {authors}; {licence}"
            found = oolong.train_order_model(train, scratch, name=language, held_out=held_out, credit=credit)
            Path(found["path"]).replace(SHIPPED / Path(found["path"]).name)
        tested = [about["held_out"] for about in found["classes"].values()]
        figures = " | ".join(f"{each['log_likelihood']:.2f} | {each['uniform']:.2f}" for each in tested)
        print(f"| `{language}` | {name} | {found['sentences']:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
