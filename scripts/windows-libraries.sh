#!/usr/bin/env bash
# The released name of this command, which packagers' scripts may call.
exec "$(dirname "${BASH_SOURCE[0]}")/static-libraries.sh" windows
