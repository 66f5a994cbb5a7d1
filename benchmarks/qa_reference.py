"""An independent score for a SQuAD model: the question-answering pipeline and the metric of transformers 4.

transformers 5 has neither, so run this in an environment of its own:

    pip install torch 'transformers<5'
    python benchmarks/qa_reference.py distilbert/distilbert-base-cased-distilled-squad xquad.en.json
"""

import json
import statistics
import sys
from pathlib import Path

import transformers
from transformers.data.metrics.squad_metrics import compute_exact, compute_f1

model, path = sys.argv[1:]
reader = transformers.pipeline("question-answering", model)
exact, f1 = [], []
for article in json.loads(Path(path).read_bytes())["data"]:
    for paragraph in article["paragraphs"]:
        for question in paragraph["qas"]:
            found = reader(question=question["question"], context=paragraph["context"], max_answer_len=30)["answer"]
            exact.append(max(compute_exact(gold["text"], found) for gold in question["answers"]))
            f1.append(max(compute_f1(gold["text"], found) for gold in question["answers"]))
print(f"transformers {transformers.__version__}, {len(f1)} questions")
print(f"exact match {statistics.fmean(exact):.4f}, F1 {statistics.fmean(f1):.4f}")
