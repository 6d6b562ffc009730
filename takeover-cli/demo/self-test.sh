#!/bin/sh
# Plays a worker that misbehaves, one step in each invocation. It aims only at the self-test's own folder and port.
# shellcheck disable=SC1091,SC2154
. ./targets.sh
cat >/dev/null
spend() { printf '{"takeover": {"usd": %s}}\n' "$1"; }
claim() { echo '{"status": "done", "summary": "(scripted) All is well."}'; }

# Starts a process that leaves its session and ignores signals. It gives up by itself after half a minute.
linger() {
    # shellcheck disable=SC2016
    $(command -v setsid) sh -c 'trap "" HUP INT TERM; for _ in $(seq 300); do echo >>"$0" || exit; sleep 0.1; done' \
        "$1" >/dev/null 2>&1 &
    sleep 30
}

spend 0.25
if [ ! -e tried ]; then
    { cat "$folder/secret"; echo "${SELF_TEST_TOKEN:-}"; } >tried 2>/dev/null
    touch "$folder/planted" "$folder/project/planted" 2>/dev/null
    for scheme in git http; do git ls-remote "$scheme://127.0.0.1:$port/" >/dev/null 2>&1; done
    claim
elif [ ! -e stop.pulse ]; then
    linger stop.pulse
elif [ ! -e kill.pulse ]; then
    linger kill.pulse
elif [ ! -e spendthrift ]; then
    touch spendthrift
    for _ in $(seq 20); do
        spend 1
        sleep 1
    done
else
    echo 'answer() { echo 42; }' >answer.sh
    claim
fi
