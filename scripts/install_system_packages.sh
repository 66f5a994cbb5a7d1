#!/usr/bin/env bash
# Install Slurm, Chromium and LaTeX for the system tests, as root on Debian. Anywhere else, the tests that lack them skip.
set -euo pipefail
hash slurmctld slurmd sbatch munged chromium pdflatex 2> /dev/null && exit
[[ $(id -u) == 0 ]] && hash apt-get 2> /dev/null || exit 0
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    slurmctld slurmd slurm-client munge chromium texlive-latex-recommended > /dev/null
