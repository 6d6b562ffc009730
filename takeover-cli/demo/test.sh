. ./slug.sh

count=0
failed=0
expect() {
    count=$((count + 1))
    got=$(slug "$1")
    if [ "$got" = "$2" ]; then
        echo "ok $count - $1"
    else
        echo "not ok $count - $1"
        echo "# expected $2, got $got"
        failed=1
    fi
}

echo "TAP version 13"
. ./cases.sh
echo "1..$count"
exit $failed
