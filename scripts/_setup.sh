# shellcheck shell=bash
# What scripts/run and scripts/test share. They set $root first. Written for macOS's bash 3.2.

venv=${root:?}/.venv
python=$venv/bin/python

say() { printf '%s\n' "$*" >&2; }
die() { say "$*"; exit 1; }
have() { command -v "$1" >/dev/null; }

may_sudo() {
    have sudo || return 1
    [ "${PETEOS_ASSUME_YES-}" = 1 ] && return 0
    [ -t 0 ] || return 1
    local answer
    read -r -p "Install them with sudo apt-get? [y/N] " answer || return 1
    [[ $answer == [yY]* ]]
}

apt_install() {
    say "These system packages are missing: $*"
    if ! have apt-get; then
        say "Those are Debian's names. Install their equivalents with your package manager."
        return 1
    fi
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
    if [ "$EUID" != 0 ]; then
        if ! may_sudo; then
            say "To install them, run as root: apt-get update && apt-get install $*"
            return 1
        fi
        apt=(sudo "${apt[@]}")
    fi
    # One dead source fails the update, yet the packages may well come from another.
    "${apt[@]}" update </dev/null >&2 || true
    "${apt[@]}" install -y --no-install-recommends "$@" </dev/null >/dev/null
}

# Each line has a library and its Debian package.
libraries() {
    cat "$root/workbench/cli/qt-libraries.txt"
    [ "$1" != slow ] || echo libgomp.so.1 libgomp1 # For llama.cpp.
}

missing_packages() {
    [[ $OSTYPE == linux* ]] || return 0
    local known library package
    known=$(PATH=$PATH:/sbin:/usr/sbin ldconfig -p 2>/dev/null) || return 0
    libraries "$1" | while read -r library package; do
        [[ $known == *"$library "* ]] || printf '%s ' "$package"
    done
    [ -n "$(find /usr/share/fonts -name '*.[ot]t[fc]' -print -quit 2>/dev/null)" ] || printf fonts-dejavu-core
}

is_recent_python() { "$1" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }

find_python() {
    if [ -n "${PYTHON-}" ]; then
        is_recent_python "$PYTHON" || die "PYTHON is set to $PYTHON, which is not Python 3.11 or later."
        printf '%s' "$PYTHON"
        return
    fi
    local name
    for name in python3 python3.13 python3.12 python3.11 python3.14 python {/opt/homebrew,/usr/local,/usr}/bin/python3; do
        if is_recent_python "$name"; then
            printf '%s' "$name"
            return
        fi
    done
    die "Python 3.11 or later is needed. Install it, or name yours: PYTHON=/path/to/python3 $0"
}

make_venv() {
    if is_recent_python "$python"; then
        "$python" -I -c 'import pip' 2>/dev/null && return
        "$python" -I -m ensurepip >/dev/null 2>&1 && return
    fi
    local base
    base=$(find_python) || exit
    # Debian leaves this part of the standard library to a package of its own.
    if ! "$base" -I -c 'import ensurepip' 2>/dev/null; then
        apt_install "$("$base" -I -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')" ||
            die "A virtual environment cannot be made without it."
    fi
    say "Making $venv"
    "$base" -I -m venv --clear "$venv" || die "Could not make $venv."
}

# All that decides what is installed.
recipe() {
    printf '%s\n' "$root"
    readlink -f "$python" 2>/dev/null || true
    cat "$root/pyproject.toml" "$root/constraints.txt"
}

is_installed() { [ -x "$python" ] && [ -f "$venv/.installed/$1" ] && [ "$(recipe)" = "$(<"$venv/.installed/$1")" ]; }

install_packages() (
    # Two first starts at once take turns.
    if have flock; then exec 9<"$root/scripts/_setup.sh" && flock 9; fi
    is_installed "$1" && exit
    local extras covers wanted
    case $1 in
        run) extras='' covers='run' ;;
        test) extras='[dev]' covers='run test' ;;
        slow) extras='[dev,ray,real-model]' covers='run test slow' ;;
    esac
    make_venv
    say "Installing Python packages into $venv"
    wanted=$(recipe)
    rm -rf "$venv/.installed"
    cd "$root" || exit
    "$python" -m pip install --quiet --disable-pip-version-check --no-compile \
        --constraint constraints.txt --editable ".$extras" </dev/null >&2 ||
        die "pip failed; its message is above. Run $0 again to retry."
    mkdir "$venv/.installed"
    for name in $covers; do printf '%s\n' "$wanted" >"$venv/.installed/$name"; done
)

# set_up run|test|slow
set_up() {
    local missing
    missing=$(missing_packages "$1")
    # shellcheck disable=SC2086
    [ -z "$missing" ] || apt_install $missing || say "Going on without them; Qt may fail to start."
    is_installed "$1" || install_packages "$1"
}
