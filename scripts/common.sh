# shellcheck shell=bash
# The steps that the scripts beside this file share. Sourcing it changes to the repository's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

jobs=${MLPK_JOBS:-$(nproc)}

step() { printf '\n== %s\n' "$*" >&2; }

# show COMMAND... prints a command and runs it.
show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

has_apt() { (. /etc/os-release && [[ " $ID ${ID_LIKE:-} " == *" debian "* ]]) 2>/dev/null; }

is_installed() { dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -x installed >/dev/null; }

# install_packages LIST... installs what is missing of scripts/packages/LIST.txt, or says what to install.
install_packages() {
  local list names name command missing=() chosen=() unknown=()
  for list in "$@"; do
    while read -r names command; do
      [[ -z $names || $names == '#'* ]] && continue
      [[ -n $command ]] && command -v "$command" >/dev/null && continue
      for name in ${names//|/ }; do is_installed "$name" && continue 2; done
      missing+=("$names")
    done <"scripts/packages/$list.txt"
  done
  ((${#missing[@]} > 0)) || return 0

  if has_apt; then
    update_package_lists "${missing[@]%%|*}" || return
    for names in "${missing[@]}"; do
      for name in ${names//|/ }; do
        [[ $(LC_ALL=C apt-cache policy "$name") == *'Candidate: '[0-9]* ]] && chosen+=("$name") && continue 2
      done
      unknown+=("$names")
    done
  else
    unknown=("${missing[@]}")
  fi
  if ((${#unknown[@]} > 0)); then
    echo "warning: apt has none of these here. If the next steps fail, install your system's equivalents:" >&2
    echo "  ${unknown[*]}" >&2
  fi
  ((${#chosen[@]} == 0)) || apt_install "${chosen[@]}"
}

# update_package_lists PACKAGE... does so once, as root. The packages are for its message if it cannot.
as_root=()
update_package_lists() {
  [[ -z ${lists_are_updated:-} ]] || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null || ! { sudo -n true 2>/dev/null || sudo -v; }; then
      echo "error: packages are missing, and this user cannot install them. As root, run:" >&2
      echo "  apt-get update && apt-get install --no-install-recommends $*" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq >&2 || echo "warning: not every package list could be updated" >&2
  lists_are_updated=yes
}

# apt_install ARGUMENT... runs `apt-get install` as root.
apt_install() {
  update_package_lists "$@" || return
  step "installing $*"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "$@" >&2
}

# install_python_packages [FOLDER REQUIREMENTS] makes a virtual environment hold the pinned Python packages.
install_python_packages() {
  local folder=${1:-.venv} requirements=${2:-tests/requirements.txt} python=python3
  cmp -s "$requirements" "$folder/${requirements##*/}" && return 0
  step "installing Python packages into $folder"
  has_apt && python=/usr/bin/python3
  [[ -x $folder/bin/pip ]] || "$python" -m venv "$folder"
  "$folder/bin/python" -m pip install --quiet --disable-pip-version-check -r "$requirements" || return
  cp "$requirements" "$folder/"
}

# PyTorch and the benchmark's peers take gigabytes, so all checkouts share one environment for them.
bench_venv=${XDG_CACHE_HOME:-$HOME/.cache}/mlpack-aot/venv
install_bench_packages() {
  install_python_packages "$bench_venv" tests/bench/requirements.txt || return
  # Optimum needs older libraries than the oracles, so it lies apart. tests/bench/task_folders.py finds it.
  local optimum=${bench_venv%/*}/optimum requirements=tests/bench/optimum-requirements.txt
  cmp -s "$requirements" "$optimum/requirements.txt" && return 0
  "$bench_venv/bin/python" -m pip install --quiet --disable-pip-version-check --upgrade --no-deps \
    --target "$optimum" -r "$requirements" && cp "$requirements" "$optimum/requirements.txt"
}

# install_conda_programs [LIST FOLDER] makes a folder that all checkouts share hold conda-forge's programs.
# Debian has no micromamba either, so without it this only says what is missing. tests/support/tools.py finds them.
install_conda_programs() {
  local list=${1:-scripts/packages/conda.txt} programs
  local conda_prefix=${2:-${XDG_CACHE_HOME:-$HOME/.cache}/mlpack-aot/conda}
  cmp -s "$list" "$conda_prefix/conda.txt" && return 0
  mapfile -t programs < <(grep -v '^#' "$list")
  if ! command -v micromamba >/dev/null; then
    echo "warning: micromamba is not installed, so tests that need these will be skipped unless they are on" >&2
    echo "the PATH: ${programs[*]}" >&2
    return 0
  fi
  step "installing ${programs[*]} into $conda_prefix"
  micromamba create --yes --quiet --prefix "$conda_prefix" --override-channels --channel conda-forge \
    "${programs[@]}" >&2 || return
  cp "$list" "$conda_prefix/conda.txt"
}

# bare_debian RELEASE prints the path of a tar of the least system of that name, which it makes once, as root.
bare_debian() {
  local base=${XDG_CACHE_HOME:-$HOME/.cache}/mlpack-aot/$1.tar mirrors root
  if [[ ! -f $base ]]; then
    step "making a bare Debian $1, to keep as $base"
    # shellcheck disable=SC2016
    mapfile -t mirrors < <(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian')
    root=$(mktemp -d -p "${TMPDIR:-/var/tmp}")
    chmod 755 "$root"
    debootstrap --variant=minbase "$1" "$root" "${mirrors[@]:0:1}" >"$root.log" || { tail "$root.log" >&2 && return 1; }
    mkdir -p "$(dirname "$base")"
    tar -C "$root" --exclude='./var/cache/apt/archives/*.deb' -cf "$base.$$" . && mv "$base.$$" "$base"
    rm -rf --one-file-system "$root" "$root.log"
  fi
  echo "$base"
}

# configure FOLDER [CMAKE_OPTION...] sets up a build folder, unless that has been done.
configure() {
  local folder=$1 options=("${@:2}")
  [[ -f $folder/build.ninja || -f $folder/Makefile ]] && return 0
  if [[ -z ${CC:-}${CXX:-} ]] && command -v clang++-19 >/dev/null; then
    options+=(-DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19)
    if command -v ld.lld-19 >/dev/null; then
      options+=(-DCMAKE_{EXE,SHARED}_LINKER_FLAGS=-fuse-ld=lld)
    fi
  fi
  if command -v ccache >/dev/null; then
    options+=(-DCMAKE_{C,CXX}_COMPILER_LAUNCHER=ccache)
  fi
  cmake -G Ninja -B "$folder" --log-level=WARNING "${options[@]}" >&2
}

# build FOLDER TARGET...
build() {
  step "building ${*:2} in $1/"
  # With relative paths, checkouts in different places share the compiler's cache.
  # It keeps what uses precompiled headers only if it may be this sloppy.
  CCACHE_BASEDIR=${CCACHE_BASEDIR:-$PWD} CCACHE_SLOPPINESS=pch_defines,time_macros \
    cmake --build "$1" -j "$jobs" --target "${@:2}" >&2
}
