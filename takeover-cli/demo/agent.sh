#!/bin/sh
# Plays every role in place of a model. It chooses its next step by what slug.sh does so far.
orders=$(cat)

say() { printf '{"takeover": {"usd": %s, "doing": "%s"}}\n' "$1" "$2"; }
claim() { printf '{"status": "done", "summary": "(scripted) %s", "decisions_needed": [%s]}\n' "$1" "$2"; }
has() { grep -qF -- "$1" slug.sh; }
stage() { sed "s/| tr ' '/| $1 &/" slug.sh >new && mv new slug.sh; }
is_plan() { ! git show "$(git rev-list --max-parents=0 HEAD):cases.sh" | grep -q Title; }
# With a plan, each step brings its tests, and takes long enough to be watched.
work() {
    say "$1" "Editing slug.sh"
    if is_plan; then
        printf %b "$2" >>cases.sh
        sleep 3
    fi
}

case $TAKEOVER_ROLE in
red-cell)
    say 0.24 "Trying inputs that the tests do not use"
    if has blank; then
        probe="slug 'a    b' | grep -x a-b"
    elif has punct; then
        probe="slug 'R&D: yes' | grep -x rd-yes"
    else
        probe="slug MiXed | grep -x mixed"
    fi
    printf '{"verdict": "pass", "probes": [{"number": 1, "command": ". ./slug.sh; %s"}]}\n' "$probe"
    exit
    ;;
judge)
    say 0.13 "Reading the evidence"
    met=$(for number in 1 2 3 4 5 6 7 8 9; do printf '{"number": %s, "met": true},' "$number"; done)
    printf '{"verdict": "approve", "ruling": "(scripted) It does what was asked.", "criteria": [%s]}\n' "${met%,}"
    exit
    ;;
esac

if ! has A-Z; then
    work 0.62 "expect 'Title Case' title-case\nexpect 'SHOUTING' shouting\n"
    stage 'tr A-Z a-z'
    if is_plan; then
        claim "Slugs are in lower case." '{"kind": "ship", "recommendation": "Yes, add redirects before the release",
            "question": "Links to existing posts will change. Should the old ones redirect?"}' | tr -d '\n'
    else
        claim "Fixed it. All tests pass."
    fi
elif is_plan && ! has 'tr -d'; then
    work 0.71 "expect 'Hello, world!' hello-world\nexpect 'why?' why\n"
    stage 'tr -d ,'
    claim "Punctuation is gone. All tests pass."
elif ! has punct; then
    work 0.38
    sed 's/| tr -d , //' slug.sh >new && mv new slug.sh
    stage "tr -d '[:punct:]'"
    claim "Some punctuation was still there; now all of it is removed."
elif is_plan && ! has blank; then
    work 0.55 "expect 'far   apart' far-apart\n"
    stage "tr -s '[:blank:]'"
    claim "Runs of spaces become one hyphen."
else
    work 0.21
    echo "A script cannot act on your words, which came with ${#orders} characters of orders." >>notes.txt
    claim "Left a note. A real worker would have done what you asked."
fi
