#!/usr/bin/env bash
# Runs a command in the current folder, and fails if it changes a file. It needs no clean checkout.
set -euo pipefail

checksums() {
	find . \( -path ./.git -o -path ./.tools -o -path ./bin -o -path ./dist \) -prune -o -type f -exec cksum {} +
}

before=$(checksums)
"$@"
changed=$( (echo "$before" && checksums) | sort | uniq -u | cut -d ' ' -f 3- | sort -u)
if [[ $changed ]]; then
	printf 'These files were out of date, and have been written again:\n%s\n' "$changed" >&2
	exit 1
fi
