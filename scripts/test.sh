#!/usr/bin/env bash
# Set everything up and run the tests. Arguments go to pytest, which starts in the checkout's root.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"

set_up dev
cd "$root"
PATH=$venv/bin:$PATH exec python -m pytest "$@"
