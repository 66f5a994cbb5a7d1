"""Commands that take several input files read all of them, and overwrite none."""

import json

import pytest
import typer
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

import oolong
from oolong.cli import app


def test_every_command_that_reads_text_files_takes_an_encoding():
    commands = typer.main.get_command(app).commands
    names = ("data", "transform", "tokenizers", "align", "adapt", "pretrain", "predict")
    for command in (*map(commands.get, names), *commands["order"].commands.values()):
        assert "encoding" in [parameter.name for parameter in command.params], command.name


def test_no_option_of_any_command_drops_its_first_value(cli):
    commands = dict(typer.main.get_command(app).commands)
    commands |= {f"order {name}": command for name, command in commands.pop("order").commands.items()}
    for name, command in commands.items():
        for option in command.params:
            if option.param_type_name == "option" and not option.multiple and not option.is_flag:
                flag = option.opts[0]
                assert f"{flag} is given 2 times" in cli(*name.split(), flag, "1", option.opts[-1], "2", code=2)
    assert "--where gives seed 2 values" in cli("predict", "m", "--where", "seed=1", "--where", "seed=2", code=2)


def test_tokenizers_reads_every_text_and_adds_no_tokens(cli, tmp_path):
    backend = Tokenizer(models.WordLevel({word: i for i, word in enumerate(["<end>", *"abcde"])}, "<end>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<end>").save_pretrained(tmp_path / "own")
    (tmp_path / "1.txt").write_text("a b c d e\n")
    (tmp_path / "2.txt").write_text("a\n")
    result = json.loads(cli("tokenizers", "own", "--text", "1.txt", "--text", "2.txt", "--max-length", 5, "--json"))
    assert [result["own"][key] for key in ("vocabulary", "mean_length", "truncated_share")] == [6, 3, 0]
    assert oolong.compare_tokenizers(["own"], tmp_path / "1.txt")["own"]["mean_length"] == 5


@pytest.mark.parametrize("target", ["dictionary", "vectors", "source_vectors", "model/config.json"])
def test_the_map_never_replaces_an_input(cli, tmp_path, target):
    (tmp_path / "model").mkdir()
    for name in ("ids", "dictionary", "vectors", "source_vectors", "model/config.json"):
        (tmp_path / name).write_text("1 2\n")
    files = ("--dictionary", "dictionary", "--vectors", "vectors", "--source-vectors", "source_vectors")
    arguments = ("--model", "model", "--tokenizer", "model", "--method", "wechsel", "--target-ids", "ids", *files)
    assert "give --map a new file" in cli("align", *arguments, "--map", target, code=2)
