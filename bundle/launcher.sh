#!/bin/sh
# neutop @VERSION@ for Linux on @MACHINE@, with its own Python. A gzipped tar file follows this script.
# The first run unpacks it into a private directory, and later runs use that directory.

# The body is a subshell, so that its variables and its umask do not reach neutop.
unpacked() (
    file=$1 name=@VERSION@-@ID@ user=$(id -u) reasons= part=

    fail() {
        printf 'neutop: %s\n' "$@" >&2
        exit 3
    }

    # Whoever can replace a directory on the way to the code can run code as this user.
    # Follows the links in $1, and leaves the result in $PWD.
    enter() {
        cd -P -- "$1" 2>/dev/null || { why="it cannot be entered"; return 1; }
        above=$PWD
        set -- "$above"
        while [ "$above" != / ]; do
            above=${above%/*}
            above=${above:-/}
            set -- "$@" "$above"
        done
        owners=$(stat -c '%u:%A' -- "$@") || { why="its owner cannot be read"; return 1; }
        for each in $owners; do
            why="another user can change $1"
            case ${each%:*} in 0 | "$user") ;; *) return 1 ;; esac
            case ${each#*:} in
            d????-??-?) ;;
            # As in /tmp: others can add files, but cannot replace ours.
            *[tT]) [ "$1" != "$PWD" ] || return 1 ;;
            *) return 1 ;;
            esac
            shift
        done
    }

    # A directory is made only inside one that is safe, or that has the sticky bit.
    create() {
        [ -d "$1" ] && return
        above=${1%/*}
        while [ ! -d "${above:-/}" ]; do above=${above%/*}; done
        [ -k "${above:-/}" ] || enter "${above:-/}" || return
        why=$(mkdir -p -- "$1" 2>&1)
    }

    unpack() {
        # Filling a disk, even for a moment, can break the node's daemons.
        [ $(($(stat -f -c '%a * %S' .) / 1000000)) -ge $((2 * @MEGABYTES@)) ] ||
            { why="too little space is free"; return 1; }
        part=$(mktemp -d "$PWD/part.XXXXXX" 2>&1) || { why=$part part=; return 1; }
        : >"$part/test" && chmod +x "$part/test" && [ -x "$part/test" ] && "$part/test" 2>/dev/null ||
            { why="programs cannot run there (noexec)"; return 1; }
        rm "$part/test"
        why=$(tail -c +@OFFSET@ "$file" | tar -xzof - -C "$part" 2>&1) ||
            { why=$(printf '%s\n' "$why" | head -n 1); return 1; }
        why=$("$part/bin/python" -IBSc '' 2>&1) ||
            { why="its Python, which needs glibc @GLIBC@, does not start: $why"; return 1; }
        # If another first run has finished sooner, its copy stays.
        why=$(mv -T "$part" "$name" 2>&1) || [ -x "$name/bin/python" ] ||
            { why="$PWD/$name is damaged; remove it"; return 1; }
    }

    clean() {
        [ -z "$part" ] || rm -rf -- "$part"
        part=
    }

    if [ -n "${NEUTOP_UNPACK_DIR:-}" ]; then
        case $NEUTOP_UNPACK_DIR in /*) ;; *) fail "NEUTOP_UNPACK_DIR must begin with /" ;; esac
        set -- "$NEUTOP_UNPACK_DIR"
    elif [ "$user" = 0 ]; then
        # Not $HOME, which is another user's under sudo -E. /run still works when the disk is full.
        set -- /var/cache/neutop-bundle /opt/neutop-bundle /run/neutop-bundle
    else
        set --
        for place in "${XDG_CACHE_HOME:-${HOME:+$HOME/.cache}}" "${XDG_RUNTIME_DIR:-}"; do
            case $place in /*) set -- "$@" "$place/neutop-bundle" ;; esac
        done
    fi

    for place; do
        if [ -x "$place/$name/bin/python" ] && enter "$place/$name"; then
            printf '%s\n' "$PWD"
            exit
        fi
    done

    [ "$(uname -m)" = @MACHINE@ ] || fail "this file is for @MACHINE@, and this host is $(uname -m)"
    for program in tail tar gzip sha256sum mktemp; do
        command -v $program >/dev/null || fail "the first run needs $program; install it"
    done
    [ "$(tail -c +@OFFSET@ "$file" | sha256sum)" = "@DIGEST@  -" ] ||
        fail "$file is damaged or incomplete; copy it again"
    umask 077
    trap clean EXIT
    trap 'exit 130' HUP INT TERM
    for place; do
        if create "$place" && enter "$place" && unpack && clean && enter "$PWD/$name"; then
            printf '%s\n' "$PWD"
            exit
        fi
        clean
        reasons="$reasons
  $place: $why"
    done
    fail "found no directory to unpack itself into$reasons" \
        "set NEUTOP_UNPACK_DIR to a private directory that allows programs and has $((2 * @MEGABYTES@)) MB free"
)

NEUTOP_BUNDLE=$(readlink -f -- "$0") || exit 3
export NEUTOP_BUNDLE
set -- "$(unpacked "$NEUTOP_BUNDLE" </dev/null)" "$@"
[ -n "$1" ] || exit 3
NEUTOP_UNPACKED=$1
shift
# -I ignores the PYTHON* variables, the user's packages and the current directory.
exec "$NEUTOP_UNPACKED/bin/python" -IB "$NEUTOP_UNPACKED/bin/neutop" "$@"
