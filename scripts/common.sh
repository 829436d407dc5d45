# Shared by the other scripts, which source it. It leaves them in the project's root.
set -euo pipefail
cd -P "$(dirname "${BASH_SOURCE[0]}")/.."
cache=${XDG_CACHE_HOME:-$HOME/.cache}/clary-dev

install_packages() {
  local package missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    echo "note: no apt here, so these are assumed to be installed: $*" >&2
    return
  fi
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "installing ${missing[*]}" >&2
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2
}

# install_requirements ENVIRONMENT FILE...: runs pip only when the files have changed.
install_requirements() {
  local environment=$1
  shift
  cat "$@" | cmp -s - "$environment/installed.txt" && return
  "$environment/bin/python" -m pip install --quiet "${@/#/--requirement=}" >&2
  cat "$@" >"$environment/installed.txt"
}

make_venv() {
  [ -x "$1/bin/pip" ] && return
  install_packages python3 python3-venv
  /usr/bin/python3 -m venv "$1"
}

# The two major versions of the SageMaker SDK cannot share an environment.
install_sdks() {
  local sdk
  for sdk in sdk2 sdk3; do
    make_venv "$cache/$sdk"
    install_requirements "$cache/$sdk" "tests/requirements-$sdk.txt"
  done
}

# Both set `python` to the interpreter of an environment that is kept in the cache.
use_python() {
  python=$cache/python/bin/python
  make_venv "$cache/python"
  install_requirements "$cache/python" tests/requirements.txt
}

use_python_with_peers() {
  python=$cache/python-full/bin/python
  install_packages default-jre-headless valgrind wrk
  if [ ! -x "$python" ] && command -v micromamba >/dev/null; then
    # conda-forge's PyTorch comes without several gigabytes of CUDA libraries.
    micromamba create --yes --quiet --prefix "$cache/python-full" --channel conda-forge python=3.12 pytorch-cpu pip >&2
  fi
  make_venv "$cache/python-full"
  install_requirements "$cache/python-full" tests/requirements.txt tests/requirements-full.txt
  # smdebug pins a protobuf that the other peers refuse.
  make_venv "$cache/smdebug"
  install_requirements "$cache/smdebug" tests/requirements-smdebug.txt
}
