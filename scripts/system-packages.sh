#!/bin/sh
# Installs Debian packages as root, as in a container. Anyone else is given the line to run.
set -eu
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
else
    echo "System packages are missing. On Debian or Ubuntu, run: sudo apt-get install -y $*" >&2
    exit 1
fi
