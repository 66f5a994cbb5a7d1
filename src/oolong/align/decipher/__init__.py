"""Blind decipherment: find which of the model's tokens each opaque target id stands for.

The inputs are a *target* text of opaque ids, an unrelated *source* text in the model's own tokens, and the frozen
model. A *type* is a distinct id of a text, and a *token* is an entry of the model's vocabulary. Types are numbered by
falling frequency, so the result doesn't depend on the original ids. No parameters are trained.

The search maintains *posteriors*: a sparse (target types, tokens) matrix of the probability that a type is a token.

1. Bootstrap (`neighbours`). Match the 60 most frequent types of the two texts by their co-occurrence statistics, with
   annealed Sinkhorn scaling. Then double the matched set, by one-to-one assignment, up to 2,000 types.
2. Compute `features` for each pair of a type and a token, under the current posteriors:
   - the cosine between their co-occurrence profiles, over the neighbours that are already matched (`neighbours`);
   - the cosine between the type's contexts and the token's embedding, in a CCA space that is fitted on the source.
     This also reaches tokens that the source lacks (`context_cca`);
   - the difference between their log frequencies;
   - the model's mean logit for the token at the type's positions, when it reads the target text with each id embedded
     as a mixture of its candidates (`lm_scoring`).
3. Update the posteriors (`search`). A log-linear model with fixed coefficients (`weights`) scores the pairs. Frequent
   types choose first, and a token's total probability over all types is held to about one.
4. Repeat steps 2 and 3 over more and more types: twice without LM scoring, then three times with it at an effort of 1.
   Better posteriors give better contexts, and so better features, in the next round.

The final posteriors become the weights of the `VocabularyMap`. Start reading at `search.decipher`.
"""
