# Sourced by demo.sh and test.sh. Sets $root and $venv, and defines `set_up`.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv
unset PYTHONDONTWRITEBYTECODE  # libraries are installed uncompiled, so each process would compile them again

# .python-version names the newest Python for which every extra has a wheel. ezc3d has none for 3.15.
find_python() {
  for python in ${PYTHON:+"$PYTHON"} "python$(<"$root/.python-version")" python3 python; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null; then
      echo "$python"
      return
    fi
  done
  echo "Python 3.14 or newer is needed. Install it, or name it in \$PYTHON." >&2
  return 1
}

# set_up [EXTRA]: make the virtual environment if there is none, and install the checkout into it, with that extra.
# Nothing is installed while pyproject.toml and setup.py stay as they were the last time.
set_up() {
  local extra=${1:-} python wanted
  local stamp=$venv/installed${extra:+-$extra}
  if [[ ! -e $venv/bin/pip ]]; then
    python=$(find_python)
    "$python" -m venv "$venv"
  fi
  wanted=$(echo "$root" | cat - "$root/pyproject.toml" "$root/setup.py" | cksum)
  if [[ -f $stamp && $(<"$stamp") == "$wanted" ]]; then
    return
  fi
  echo "Installing into $venv. The first time takes a few minutes." >&2
  # Compiling every module of every library would double the time, and Python compiles those that it imports.
  local pip=("$venv/bin/python" -m pip --disable-pip-version-check --quiet)
  (cd "$root" && "${pip[@]}" install --no-compile -e ".${extra:+[$extra]}")
  echo "$wanted" >"$stamp"
}
