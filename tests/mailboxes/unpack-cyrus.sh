#!/bin/sh
# Put Debian's Cyrus in build/cyrus. Installing it would remove Dovecot. Needs root, for its libraries.
set -eu
cd "$(dirname "$0")/../.."
[ -d build/cyrus/usr ] && exit
mkdir -p build/cyrus
cd build/cyrus
libraries=$(apt-cache depends cyrus-common cyrus-imapd | sed -n 's/^ *Depends: \(lib.*\)/\1/p')
apt-get install -y -qq --no-install-recommends --no-upgrade $libraries
apt-get download -qq cyrus-common cyrus-imapd
for package in *.deb; do dpkg -x "$package" .; done
