"""Text to text: writing an answer, or choosing among the words that name the labels."""

import itertools
from collections.abc import Sequence

import numpy as np

from oolong.common.errors import InputError
from oolong.models.prompts import Ids, PromptBuilder, encode_mid_text, with_answer
from oolong.models.tokens import Encoded, Tokens
from oolong.training.objective import Instance, Rows, check_finite
from oolong.training.objectives.language_modeling import TokenPrediction
from oolong.training.runner import MicroBatchRunner


class TextGeneration(TokenPrediction):
    """The loss is on the answer's tokens and its end token, not on the prompt."""

    def __init__(
        self,
        texts: Tokens,
        prompter: PromptBuilder,
        answers: Sequence[str],
        max_answer_length: int,
        beams: int = 1,
        in_context: bool = False,
    ) -> None:
        super().__init__(texts)
        self.prompter, self.answers = prompter, encode_mid_text(prompter.tokenizer, answers)
        self.longest, self.beams, self.in_context, self._unfinished = max_answer_length, beams, in_context, 0

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]:
        return [self._item(row, [*self.answers[row][: self.longest], self.prompter.end]) for row in rows]

    def truncation_counts(self) -> dict[str, int]:
        """How many examples lose tokens here, beyond what `max_length` took."""
        return {
            "prompts cut to fit the model": sum(self._prompt(row)[1] for row in range(len(self))),
            "training targets cut at `max_answer_length`": sum(len(ids) > self.longest for ids in self.answers),
            "answers stopped by `max_answer_length`": self._unfinished,
        }

    def predict(self, runner: MicroBatchRunner) -> Sequence[str] | np.ndarray:
        """An untrained model doesn't know to end its answer, so in context the end of a line does."""
        in_context, prompter = self.in_context, self.prompter
        stops = [prompter.end, *(prompter.line_ends() if in_context else [])]
        prompts = (np.array(self._prompt(row)[0]) for row in range(len(self)))

        def write(part: list[Instance]) -> list[str]:
            inputs = [item.inputs for item in part]
            written = runner.forward.generate(inputs, self.longest, stops, self.beams, check=check_finite)
            self._unfinished += sum(ids[-1] not in stops for ids in written)
            texts = map(prompter.decode, written)
            return [(text.partition("\n")[0] if in_context else text).strip() for text in texts]

        items = [Instance(Encoded(ids, 0 * ids), ids[:0]) for ids in prompts]
        return runner.map(items, write, stepwise=True)

    def _prompt(self, row: int) -> tuple[Ids, bool]:
        return self.prompter.prompt(self.tokens[row].ids.tolist(), self.longest + 1)

    def _item(self, row: int, answer: Ids) -> Instance:
        inputs, positions = with_answer(self._prompt(row)[0], answer, self.prompter.decoder_start)
        return Instance(inputs, np.array(answer), positions)


class RankClassification(TextGeneration):
    """Trained to write its label's words, and scored by which label's words are the most probable."""

    def __init__(
        self,
        texts: Tokens,
        prompter: PromptBuilder,
        answers: Sequence[str],
        label_words: Sequence[str],
        in_context: bool = False,
    ) -> None:
        self.choices = encode_mid_text(prompter.tokenizer, label_words)
        super().__init__(texts, prompter, answers, max(map(len, self.choices)))
        if len(set(map(tuple, self.choices))) < len(self.choices) or not all(self.choices):
            raise InputError(f"the tokenizer can't tell {', '.join(label_words):.200} apart; set `label_words`")
        # `very` would never lose to `very good`, unless it has to end.
        if any(other[: len(one)] == one for one, other in itertools.permutations(self.choices, 2)):
            end = (prompter.line if in_context else [])[:1] or [prompter.end]
            self.choices = [choice + end for choice in self.choices]

    def predict(self, runner: MicroBatchRunner) -> np.ndarray:
        """(examples, labels): the log-probability of each label's words."""
        scores = np.zeros((len(self), len(self.choices)), np.float32)
        for opening in dict.fromkeys(tuple(choice[:-1]) for choice in self.choices):
            labels = [i for i, choice in enumerate(self.choices) if tuple(choice[:-1]) == opening]
            items = [self._item(row, self.choices[labels[0]]) for row in range(len(self))]
            scores[:, labels] = self._log_probabilities(runner, items, [self.choices[i] for i in labels])
        return check_finite(scores)

    def _log_probabilities(self, runner: MicroBatchRunner, items: list[Instance], answers: list[Ids]) -> np.ndarray:
        """(items, answers), for answers that differ in their last token alone, and so share an input."""

        def compute(part: list[Instance]) -> list[np.ndarray]:
            logits = runner.forward.token_logits([item.inputs for item in part], [item.positions for item in part])
            steps = logits.float().log_softmax(-1).unflatten(0, (len(part), -1))
            return list(steps[:, np.arange(steps.shape[1]), np.array(answers)].sum(-1).cpu().numpy())

        return np.stack(runner.map(items, compute))
