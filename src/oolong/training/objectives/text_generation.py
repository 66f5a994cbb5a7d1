"""Text-to-text objectives: generate an answer, or rank the words that name the labels."""

import itertools
from collections.abc import Sequence

import numpy as np

from oolong.common.errors import InputError
from oolong.models.tokenization.prompts import PROMPTS_CUT, Ids, PromptBuilder, encode_mid_text, with_answer
from oolong.models.tokenization.tokens import Encoded, Tokens
from oolong.training.objective import Instance, Rows, check_finite
from oolong.training.objectives.language_modeling import TokenPrediction
from oolong.training.runner import MicroBatchRunner

Texts = Sequence[str]


class TextGeneration(TokenPrediction):
    """Trains a model to generate an answer after a prompt. The loss covers only the answer and its end token."""

    def __init__(
        self,
        texts: Tokens,
        prompter: PromptBuilder,
        answers: Texts,
        max_answer_length: int,
        beams: int = 1,
        in_context: bool = False,
    ) -> None:
        super().__init__(texts)
        self.prompter = prompter
        self.answers = encode_mid_text(prompter.tokenizer, answers)
        self.answer_limit = max_answer_length
        self.beams = beams
        self.in_context = in_context
        self._unfinished = 0

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]:
        return [self._instance(row, [*self.answers[row][: self.answer_limit], self.prompter.end]) for row in rows]

    def truncation_counts(self) -> dict[str, int]:
        """Count the examples that are truncated here, apart from those that `max_length` truncated when tokenising."""
        return {
            PROMPTS_CUT: sum(self._prompt(row)[1] for row in range(len(self))),
            "training targets cut at `max_answer_length`": sum(len(ids) > self.answer_limit for ids in self.answers),
            "answers stopped by `max_answer_length`": self._unfinished,
        }

    def predict(self, runner: MicroBatchRunner) -> Sequence[str] | np.ndarray:
        """Generate each answer. In context, a newline ends it too, since the model was not trained to stop."""
        stops = [self.prompter.end, *(self.prompter.newline_ids() if self.in_context else [])]
        prompts = (np.array(self._prompt(row)[0]) for row in range(len(self)))

        def generate(batch: list[Instance]) -> list[str]:
            inputs = [item.inputs for item in batch]
            generated = runner.forward.generate(inputs, self.answer_limit, stops, self.beams, check=check_finite)
            self._unfinished += sum(ids[-1] not in stops for ids in generated)
            texts = map(self.prompter.decode, generated)
            return [(text.partition("\n")[0] if self.in_context else text).strip() for text in texts]

        items = [Instance(Encoded(ids, 0 * ids), ids[:0]) for ids in prompts]
        return runner.map(items, generate, stepwise=True)

    def _prompt(self, row: int) -> tuple[Ids, bool]:
        """Return the prompt's token ids, with room left for the answer, and whether it was truncated."""
        return self.prompter.prompt(self.tokens[row].ids.tolist(), self.answer_limit + 1)

    def _instance(self, row: int, answer: Ids) -> Instance:
        inputs, positions = with_answer(self._prompt(row)[0], answer, self.prompter.decoder_start)
        return Instance(inputs, np.array(answer), positions)


class RankClassification(TextGeneration):
    """Trains a model to generate its label's words, and predicts the label whose words are the most probable."""

    def __init__(
        self, texts: Tokens, prompter: PromptBuilder, answers: Texts, label_words: Texts, in_context: bool = False
    ) -> None:
        self.choices = encode_mid_text(prompter.tokenizer, label_words)
        super().__init__(texts, prompter, answers, max(map(len, self.choices)))
        if len(set(map(tuple, self.choices))) < len(self.choices) or not all(self.choices):
            raise InputError(f"the tokenizer can't tell {', '.join(label_words):.200} apart; set `label_words`")
        # If one label is a prefix of another, as `very` is of `very good`, it would always win. Add an end token.
        if any(other[: len(one)] == one for one, other in itertools.permutations(self.choices, 2)):
            end = (prompter.line if in_context else [])[:1] or [prompter.end]
            self.choices = [choice + end for choice in self.choices]

    def predict(self, runner: MicroBatchRunner) -> np.ndarray:
        """Return the log-probability of each label's words, as an (examples, labels) array."""
        scores = np.zeros((len(self), len(self.choices)), np.float32)
        for prefix in dict.fromkeys(tuple(choice[:-1]) for choice in self.choices):
            labels = [i for i, choice in enumerate(self.choices) if tuple(choice[:-1]) == prefix]
            items = [self._instance(row, self.choices[labels[0]]) for row in range(len(self))]
            scores[:, labels] = self._log_probabilities(runner, items, [self.choices[i] for i in labels])
        return check_finite(scores)

    def _log_probabilities(self, runner: MicroBatchRunner, items: list[Instance], answers: list[Ids]) -> np.ndarray:
        """Score answers that differ only in their last token, and so share a forward pass. Returns (items, answers)."""

        def compute(batch: list[Instance]) -> list[np.ndarray]:
            logits = runner.forward.token_logits([item.inputs for item in batch], [item.positions for item in batch])
            log_probs = logits.float().log_softmax(-1).unflatten(0, (len(batch), -1))  # (items, tokens, vocabulary)
            return list(log_probs[:, np.arange(log_probs.shape[1]), np.array(answers)].sum(-1).cpu().numpy())

        return np.stack(runner.map(items, compute))
