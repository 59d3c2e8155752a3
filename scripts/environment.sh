# Sourced by the other scripts. `ensure_installed [EXTRAS]` makes .venv and installs the project
# into it, unless nothing that the install depends on has changed.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
VENV=$ROOT/.venv
BIN=$VENV/bin
[[ $OSTYPE != msys* && $OSTYPE != cygwin* ]] || BIN=$VENV/Scripts

# Where Python may, it compiles the few modules that are used; pip would take a minute over all of them.
[[ -n ${PYTHONDONTWRITEBYTECODE:-} ]] && COMPILE=--compile || COMPILE=--no-compile

# The first of the given commands that is Python 3.MINOR or later.
find_python() {
    local minor=$1 candidate
    shift
    for candidate in "$@"; do
        if "$candidate" -c "import sys; sys.exit(sys.version_info < (3, $minor))" 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    return 1
}

# pip's chatter is shown only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || { echo "$output" >&2; return 1; }
}

# PyPI's torch for Linux brings gigabytes of CUDA, which a machine without a GPU can skip.
install_cpu_torch() {
    [[ $OSTYPE == linux* ]] && ! nvidia-smi -L >/dev/null 2>&1 || return 0
    ! "$BIN/python" -m pip show -q torch >/dev/null 2>&1 || return 0
    local install=("$BIN/python" -m pip install $COMPILE --no-deps "$(grep '^torch==' "$ROOT/constraints.txt")+cpu")
    "${install[@]}" >/dev/null 2>&1 ||
        "${install[@]}" --retries 1 --index-url https://download.pytorch.org/whl/cpu >/dev/null 2>&1 || true
}

ensure_installed() {
    local extras=${1:-} python wanted
    local stamp=$VENV/installed-${extras:-base}
    wanted=$(cd "$ROOT" && cat pyproject.toml setup.py constraints.txt mario_ppo/emulator/core/* | cksum)
    [[ $(cat "$stamp" 2>/dev/null) != "$wanted" ]] || return 0

    echo "Installing into $VENV; the first time takes a few minutes." >&2
    if ! "$BIN/python" -m pip --version >/dev/null 2>&1; then
        python=$(find_python 11 ${PYTHON:+"$PYTHON"} python3 python python3.13 python3.12 python3.11) || {
            echo "error: Python 3.11 or later was not found: install it, or set PYTHON to its path" >&2
            exit 2
        }
        "$python" -m venv "$VENV" >&2
    fi
    install_cpu_torch
    (cd "$ROOT" && quietly "$BIN/python" -m pip install $COMPILE -c constraints.txt -e ".${extras:+[$extras]}")
    echo "$wanted" | tee "$stamp" >"$VENV/installed-base"
}
