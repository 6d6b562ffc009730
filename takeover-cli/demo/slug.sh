# Prints a title as the last part of a URL.
slug() {
    printf '%s\n' "$1" | tr ' ' '-'
}
