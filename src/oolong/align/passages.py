"""The former name of `Tokens`, until its last users have switched."""

from oolong.models.tokenization.tokens import Tokens

Passages = Tokens
