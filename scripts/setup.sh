# shellcheck shell=bash
# Set-up shared by ./run and ./test. Everything here is idempotent and writes to stderr only.
# The caller sets $root to the checkout.
: "${root:?}"

# Prints the packages of a group in packages.txt and of the groups above it.
packages_for() {
  awk -v wanted="[$1]" '/^\[/ { if (reached) exit; reached = ($0 == wanted); next } /^[a-z]/' \
    "$root/scripts/packages.txt"
}

install_packages() {
  # shellcheck disable=SC2046 # one word for each package
  install_debian $(packages_for "$1")
}

install_debian() {
  local package missing=() as_root=()
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed. The build needs the equivalents of: $*" >&2
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Install these as root, then try again: apt-get install ${missing[*]}" >&2
      return 2
    fi
    as_root=(sudo)
  fi
  echo "Installing with apt-get: ${missing[*]}" >&2
  # One unreachable third-party source must not stop the install.
  "${as_root[@]}" apt-get update -qq </dev/null >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" </dev/null >&2
}

build_preset() (
  cd "$root" || exit
  mkdir -p build
  # Two commands started together must not build in one folder at once.
  if command -v flock >/dev/null; then exec 9>"build/$1.lock" && flock 9; fi
  echo "Building build/$1" >&2
  cmake --preset "$1" --log-level=WARNING >/dev/null &&
    cmake --build --preset "$1" --parallel "$(getconf _NPROCESSORS_ONLN)" >&2
)

# Installs requirement files into build/venv, unless they are there already.
install_python_tools() {
  local venv=$root/build/venv file stamp
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  for file in "$@"; do
    stamp=$venv/$(basename "$file")
    cmp -s "$file" "$stamp" && continue
    echo "Installing into build/venv: $(grep -v '^#' "$file" | tr '\n' ' ')" >&2
    "$venv/bin/pip" install -q -r "$file" >&2
    cp "$file" "$stamp"
  done
}
