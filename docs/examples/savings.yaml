# The figures on savings in docs/results/speed.md. Add --set finetune.drop_rates_after=0.2.
models: [sentence-transformers/all-MiniLM-L6-v2]
tasks: [glue/sst2]
conditions: [original]
seeds: [42]
cut: after-shift
finetune: {learning_rates: [2e-5, 4e-5], select: published, epochs: 3, max_train: 2000, max_length: 128}
