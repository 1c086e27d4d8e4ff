#!/bin/sh
# Install from a clone as the README says, and then train, classify, sort and plot far from the checkout.
# It needs a package index, which is why it is not one of the tests that pytest runs.
# The argument is the bin folder of an environment that has pipx, whose Python it will use.
set -eu
tools=$(cd "${1:-.venv/bin}" && pwd)
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# A copy, so that building leaves nothing in the checkout, and nothing can be imported from there.
mkdir clone
cp -R "$checkout/nbspam" "$checkout/pyproject.toml" "$checkout/README.md" clone

export PIPX_HOME="$scratch/pipx" PIPX_BIN_DIR="$scratch/bin" PIPX_MAN_DIR="$scratch/man"
export XDG_CONFIG_HOME="$scratch/config" XDG_STATE_HOME="$scratch/state" XDG_DATA_HOME="$scratch/data"
unset NBSPAM_MODEL
# Wheels only, so that a dependency that would need a compiler fails here.
(cd clone && PIP_ONLY_BINARY=:all: "$tools/pipx" install --quiet --python "$tools/python" '.[pdf,plot]')
rm -rf clone

for folder in Maildir Maildir/.Archive Maildir/.Junk; do mkdir -p $folder/cur $folder/new $folder/tmp; done
sample=$checkout/data/sample
cp "$sample"/labelled/ham/* Maildir/.Archive/cur
cp "$sample"/labelled/spam/* Maildir/.Junk/cur
cp "$sample"/new/prize.eml "$sample"/new/meeting.eml Maildir/new

bin/nbspam train "$sample/labelled" -m trained.joblib >/dev/null
bin/nbspam classify "$sample/new/prize.eml" -m trained.joblib | grep '^spam'
bin/nbspam filter -m trained.joblib <"$sample/new/prize.eml" | grep 'X-Nbspam-Verdict: spam'

bin/nbspam setup Maildir --suspects Suspects --yes
bin/nbspam sort
test -d Maildir/.Suspects/cur
cmp "$sample/new/prize.eml" Maildir/.Junk/new/*
cmp "$sample/new/meeting.eml" Maildir/new/*
bin/nbspam status
bin/nbspam review | grep 'lucky winner'
bin/nbspam tune-k "$sample/texts.csv" --plot k.png >/dev/null
test -s k.png
