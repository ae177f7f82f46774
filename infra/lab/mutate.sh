#!/usr/bin/env bash
# Removes each check of the rule in turn, and fails unless a test then fails. The checkout is not changed.
set -euo pipefail
cd "$(dirname "$0")/../.."
rule=$PWD/pkg/csr/decide.go
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
echo "{\"Replace\": {\"$rule\": \"$work/decide.go\"}}" >"$work/overlay.json"

go test ./pkg/csr >/dev/null
survivors=0
# Each name in the lists of checks, with its line.
while IFS=: read -r line check; do
	sed -E "${line}s/\b$check\b/func(*review) *objection { return nil }/" "$rule" >"$work/decide.go"
	# It has to be a test that fails, and not the build.
	if caught=$(go test -overlay "$work/overlay.json" ./pkg/csr -run 'Spoil|Screen' 2>&1 | grep -E -- '^ *--- FAIL' | tail -n 1 || true) && [[ -n $caught ]]; then
		echo "caught    $check (line $line): ${caught#*FAIL: }"
	else
		echo "SURVIVED  $check (line $line)"
		survivors=$((survivors + 1))
	fi
done < <(awk '/^var .*Checks = /, /^}/ { if (/^\t/) { sub(/^\t[A-Za-z]+: */, ""); n = split($0, words, /[^A-Za-z]+/); for (i = 1; i <= n; i++) if (words[i]) print NR ":" words[i] } }' "$rule")
((survivors == 0))
