#!/bin/sh
# Puts a table in a session, sorts it there, and takes the result out.
set -eu

api() {
    route=$1
    shift
    curl -sS --fail-with-body -H "Authorization: Bearer $HUTCH_KEY" \
        "${HUTCH_URL:-http://localhost:7420}/v1/$route" "$@"
}

name=example-$$
api sessions -d "{\"name\": \"$name\"}"
trap 'api "sessions/$name" -X DELETE' EXIT

printf 'pears,7\nplums,12\nfigs,3\n' | api "sessions/$name/files?path=stock.csv" -T -
api "sessions/$name/exec" -d '{"command": "sort -t, -k2 -n stock.csv > sorted.csv"}'
api "sessions/$name/files?path=sorted.csv"
