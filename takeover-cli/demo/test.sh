. ./slug.sh

failed=0
expect() {
    got=$(slug "$1")
    if [ "$got" = "$2" ]; then
        echo "ok $1"
    else
        echo "FAIL $1: expected $2, got $got"
        failed=1
    fi
}

expect 'two words' two-words
expect 'Title Case' title-case
expect 'Hello, world!' hello-world
exit $failed
