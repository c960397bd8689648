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

is_debian_12() { (. /etc/os-release && [[ $ID == debian && ${VERSION_ID:-} == 12 ]]) 2>/dev/null; }

is_installed() { dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -x installed >/dev/null; }

# install_packages LIST... installs what is missing of scripts/packages/LIST.txt, or says what to install.
install_packages() {
  local list package command missing=()
  for list in "$@"; do
    while read -r package command; do
      [[ -z $package || $package == '#'* ]] && continue
      [[ -n $command ]] && command -v "$command" >/dev/null && continue
      is_installed "$package" || missing+=("$package")
    done <"scripts/packages/$list.txt"
  done
  ((${#missing[@]} > 0)) || return 0

  if ! is_debian_12; then
    echo "This is not Debian 12, so nothing is installed. If the next steps fail, install your system's" >&2
    echo "equivalents of these packages: ${missing[*]}" >&2
    return 0
  fi
  apt_install "${missing[@]}"
}

# apt_install ARGUMENT... runs `apt-get install` as root.
apt_install() {
  local as_root=()
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null || ! { sudo -n true 2>/dev/null || sudo -v; }; then
      echo "error: packages are missing, and this user cannot install them. As root, run:" >&2
      echo "  apt-get update && apt-get install --no-install-recommends $*" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  step "installing $*"
  "${as_root[@]}" apt-get update -qq >&2 || echo "warning: not every package list could be updated" >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "$@" >&2
}

# install_python_packages [FOLDER REQUIREMENTS] makes a virtual environment hold the pinned Python packages.
install_python_packages() {
  local folder=${1:-.venv} requirements=${2:-tests/requirements.txt} python=python3
  cmp -s "$requirements" "$folder/${requirements##*/}" && return 0
  step "installing Python packages into $folder"
  is_debian_12 && python=/usr/bin/python3
  [[ -x $folder/bin/pip ]] || "$python" -m venv "$folder"
  "$folder/bin/python" -m pip install --quiet --disable-pip-version-check -r "$requirements" || return
  cp "$requirements" "$folder/"
}

# PyTorch and the benchmark's peers take gigabytes, so all checkouts share one environment for them.
bench_venv=${XDG_CACHE_HOME:-$HOME/.cache}/mlpack-aot/venv
install_bench_packages() { install_python_packages "$bench_venv" tests/bench/requirements.txt; }

# install_conda_programs makes a folder that all checkouts share hold the programs of scripts/packages/conda.txt.
# Debian has no micromamba either, so without it this only says what is missing. tests/support/tools.py finds them.
conda_prefix=${XDG_CACHE_HOME:-$HOME/.cache}/mlpack-aot/conda
install_conda_programs() {
  local list=scripts/packages/conda.txt programs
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
