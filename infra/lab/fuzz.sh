#!/usr/bin/env bash
# Runs each fuzz target for a time, as in: fuzz.sh 5m. Go keeps an input that fails under the package's testdata.
set -euo pipefail
cd "$(dirname "$0")/../.."

grep -rEo --include='*_test.go' '^func Fuzz[A-Za-z]+' pkg internal | sed -E 's|/[^/]*:func | |' | while read -r package target; do
	echo "== $package $target"
	go test "./$package" -run '^$' -fuzz "^$target\$" -fuzztime "$1" -fuzzminimizetime 2s | tail -n 20
done
