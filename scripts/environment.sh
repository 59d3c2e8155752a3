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

# torch has had no wheels for Intel Macs since 2.2, and those for Apple silicon need macOS 14.
check_platform() {
    [[ $OSTYPE == darwin* ]] || return 0
    local version
    version=$(sw_vers -productVersion)
    [[ $(uname -m) == arm64 && ${version%%.*} -ge 14 ]] && return
    echo "error: torch needs a Mac with Apple silicon and macOS 14 or later: update macOS, or use Linux or Colab" >&2
    exit 2
}

# cpu, or the CUDA build that this machine's NVIDIA card and driver can run.
suited_torch() {
    "$BIN/python" -I "$ROOT/mario_ppo/base/nvidia.py"
}

# PyPI's torch is the CUDA 13 build on Linux, which takes gigabytes, and the CPU build on Windows.
# A CUDA build also runs without a GPU, so one that is installed stays when .venv is used on a login node.
install_torch() {
    local build=$1 pin
    [[ $OSTYPE != darwin* && $(cat "$VENV/torch-build" 2>/dev/null) != "$build" ]] || return 0
    [[ $build != cpu ]] || ! "$BIN/python" -m pip show -q torch >/dev/null 2>&1 || return 0
    pin=$(grep '^torch==' "$ROOT/constraints.txt")
    local install=("$BIN/python" -m pip install $COMPILE --retries 1 -c "$ROOT/constraints.txt" "$pin+$build")
    [[ $build != cpu ]] || install+=(--no-deps)
    [[ $build == cpu ]] || echo "Installing the $build build of torch for this machine's GPU." >&2
    if "${install[@]}" >/dev/null 2>&1 ||
        "${install[@]}" --index-url "https://download.pytorch.org/whl/$build" >/dev/null 2>&1; then
        echo "$build" >"$VENV/torch-build"
    elif [[ $build != cpu ]]; then
        echo "warning: the $build build of torch could not be downloaded; going on without it" >&2
    fi
}

ensure_installed() {
    local extras=${1:-} python wanted build
    local stamp=$VENV/installed-${extras:-base}
    wanted=$(cd "$ROOT" && cat pyproject.toml setup.py constraints.txt mario_ppo/*/*/*.[ch] | cksum)
    if [[ $(cat "$stamp" 2>/dev/null) == "$wanted" ]]; then
        build=$(suited_torch)
        [[ $build == cpu ]] || install_torch "$build"
        return 0
    fi

    check_platform
    echo "Installing into $VENV; the first time takes a few minutes." >&2
    if ! "$BIN/python" -m pip --version >/dev/null 2>&1; then
        python=$(find_python 11 ${PYTHON:+"$PYTHON"} python3 python python3.13 python3.12 python3.11) || {
            echo "error: Python 3.11 or later was not found: install it, or set PYTHON to its path" >&2
            exit 2
        }
        "$python" -m venv "$VENV" >&2
    fi
    install_torch "$(suited_torch)"
    (cd "$ROOT" && quietly "$BIN/python" -m pip install $COMPILE -c constraints.txt -e ".${extras:+[$extras]}")
    echo "$wanted" | tee "$stamp" >"$VENV/installed-base"
}
