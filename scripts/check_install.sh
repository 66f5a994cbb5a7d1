#!/usr/bin/env bash
# Install from a wheel or from git into a clean environment, and run the demo and `adapt` there.
# Further arguments go to pip.
#   scripts/check_install.sh wheel --constraint "$PWD/constraints.txt"
#   PYTHON=python3.13 scripts/check_install.sh git
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH
export OOLONG_CACHE=$scratch/cache
"${PYTHON:-python3}" -m venv env
case ${1:-} in
    wheel) env/bin/pip wheel --quiet --no-deps "$root" && source=$(echo ./*.whl) ;;
    git) source=git+file://$root ;;
    *) echo "usage: $0 wheel|git [pip's options]" >&2 && exit 2 ;;
esac
env/bin/pip install --quiet "$source" "${@:2}"
env/bin/python --version
env/bin/pip freeze
for preset in starter paper cpu three-models xnli ladder languages diagnose impossible morphology; do env/bin/oolong init $preset; done
env/bin/oolong demo
test -s oolong-demo/report/index.html
# The demo's text, beside the same text in the Greek alphabet, stands in for translations.
head -n 1000 oolong-demo/inputs/source.txt > english.txt
env/bin/oolong transform script:greek english.txt -o greek.txt
env/bin/oolong adapt sentence-transformers/all-MiniLM-L6-v2 --parallel english.txt --parallel greek.txt --out adapted
test -s adapted/model.safetensors
