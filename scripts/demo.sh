#!/usr/bin/env bash
# Set everything up and run the demo. Arguments go to `gaitgen demo`.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"

set_up
exec "$venv/bin/gaitgen" demo "$@"
