#!/bin/sh
# Gates a CI job on a spangate server, with curl alone. It prints the report.
#
#   gate.sh SUITE NAME=VALUE...
#   gate.sh suite.yaml run_id=ci-481 finished=true baseline=production
#
# Each NAME=VALUE is a query parameter of POST /assert. It reads SPANGATE_URL and SPANGATE_TOKEN.
# Exit codes: 0 pass, 1 fail, 2 bad usage, suite or connection, 3 inconclusive. It needs curl 7.87 or later.
set -u

if [ $# -lt 1 ] || [ ! -f "$1" ]; then
    echo "usage: gate.sh SUITE NAME=VALUE...  (SUITE is a file)" >&2
    exit 2
fi
suite=$1
shift
for option; do
    shift
    set -- "$@" --url-query "$option"
done
url=${SPANGATE_URL:-http://127.0.0.1:4318}

# The token goes in on standard input, so that it is not in the list of processes.
answer=$(
    curl --silent --show-error --connect-timeout 10 --write-out '\n%{http_code}' \
        --header @- --header 'Content-Type: application/yaml' --data-binary "@$suite" \
        --url-query fail_on_verdict=true --url-query format=markdown "$@" "${url%/}/assert" <<EOF
${SPANGATE_TOKEN:+Authorization: Bearer $SPANGATE_TOKEN}
EOF
) || exit 2
newline='
'
status=${answer##*"$newline"}
report=${answer%"$newline"*}

# The report's first line gives the verdict, ahead of any text of the suite's or the agent's.
case "$status ${report%%:*}" in
    "200 ## "*" pass") code=0 ;;
    "409 ## "*" fail") code=1 ;;
    "409 ## "*" inconclusive") code=3 ;;
    *)
        printf '%s answered HTTP %s: %s\n' "$url" "$status" "$report" >&2
        exit 2
        ;;
esac
printf '%s' "$report"
exit "$code"
